"""`python -m unbraid.models.warm_up` compiles the kernels, which the first use of a model would otherwise do.

With `--network` it compiles the network's alone, while the process that started it compiles the others.
"""

import sys

from ..schema import Message
from . import checkpoint
from .catalog import locate
from .engine import Engine
from .links import Links
from .step.batch import Batch, Task
from .text.reader import UNREAD

if __name__ == "__main__":
    if "--network" in sys.argv:
        engine = Engine(*checkpoint.read(locate("default")))
        task = Task(engine.restore({}), Links(), Message(author="a", text=""), UNREAD, scored=True, count=1)
        engine.backend.score(Batch(engine.config, 1), [task])
        engine.backend.update(Batch(engine.config, 1), [task])
    else:
        Engine.load("default", "cpu")
