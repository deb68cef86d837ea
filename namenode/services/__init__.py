"""What the namenode does for callers. Routes call these, and add nothing but a wire format.

Methods marked `@rpc` or `@rpc_change` can be called remotely. They raise built-in errors. Those
that change something return an awaitable, which is done when the change is on disk.
"""
