"""The part of the core that needs no model: enough to consent, to sync and to leave."""

from emotide_agent.core.outbox import Outbox
from emotide_agent.core.permission import Permission
from emotide_agent.core.storage import Database, Store
from emotide_agent.core.sync import Sync
from emotide_agent.core.time import Reading, Time
from emotide_agent.core.wearer import Wearer


class Device:
    def __init__(self, store: Store, database: Database, reading: Reading) -> None:
        self.store, self.database = store, database
        self.wearer = Wearer(store)
        self.time = Time(self.wearer, database, reading)
        self.outbox = Outbox(database, self.time)
        self.permission = Permission(self.wearer, self.time, self.outbox)
        self.sync = Sync(store, self.outbox, self.time)
