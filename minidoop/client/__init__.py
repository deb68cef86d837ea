"""The clients of the distributed file system: by its own protocol, and by WebHDFS."""
