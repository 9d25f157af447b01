"""Workers take each channel's operations in order, run the model, and write the results."""

from ..settings import WorkerSettings
from .worker import WorkerThread, run_worker

__all__ = ["WorkerSettings", "WorkerThread", "run_worker"]
