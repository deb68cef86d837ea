from namenode.services.files.changes import Changes
from namenode.services.files.queries import Queries


class Files(Queries, Changes):
    """The calls named `files.*`: all that a client does to the namespace, except write bytes."""
