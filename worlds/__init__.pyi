from .graphs.topologies import TOPOLOGIES as TOPOLOGIES
from .graphs.topologies import topology as topology
from .interaction.model import InteractionWorld as InteractionWorld
from .niche.model import NicheWorld as NicheWorld
from .niche.sunspots import load_sunspots as load_sunspots
from .schedules import SCHEDULES as SCHEDULES
from .transmission.model import TransmissionWorld as TransmissionWorld
from .world import World as World
