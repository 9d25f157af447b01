from unbraid.models.interface import Job
from unbraid.models.links import Links


def assign(engine, *channels):
    return engine.assign([Job(engine.restore({}), messages, Links()) for messages in channels])


def parents(assignments):
    return [assignment.parent_id for assignment in assignments]


def store(rows, state):
    for name, data in state.take_changes().items():
        if data is None:
            rows.pop(name, None)
        else:
            rows[name] = data
