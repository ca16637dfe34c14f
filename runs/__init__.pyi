from .readers.files import Upload as Upload
from .readers.graphs import read_graph as read_graph
from .readers.tables import read_table as read_table
from .readers.tasks import read_task as read_task
from .readers.tasks import read_words as read_words
from .reproductions.catalogue import reproduce as reproduce
from .sweeps.result import Sweep as Sweep
from .sweeps.runner import sweep as sweep
