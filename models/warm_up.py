"""`python -m unbraid.models.warm_up` compiles the kernels, which the first use of a model would otherwise do.

With `--network` it compiles only those of a step's second half, while the process that started it does the first.
"""

import sys

import numpy as np

from ..schema import Message
from . import checkpoint
from .catalog import locate
from .engine import Engine
from .links import Links
from .step.batch import Batch, Task
from .step.choose import FIXED, Rule, choose
from .text.reader import UNREAD

if __name__ == "__main__":
    if "--network" in sys.argv:
        engine = Engine(*checkpoint.read(locate("default")))
        task = Task(engine.restore({}), Links(), Message(author="a", text=""), UNREAD, scored=True, count=1)
        batch, work = Batch(engine.config, 1), np.zeros((2, engine.config.reach.candidates))
        engine.backend.score(batch, [task])
        choose(task.state.window.rows[:1], batch.steps[0], Rule(True, 1.0, 0.0, 0.0, 1.0, 0.0), FIXED, -1, -1, work)
        engine.backend.update(batch, [task])
    else:
        Engine.load("default", "cpu")
