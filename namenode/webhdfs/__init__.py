"""WebHDFS on the namenode. Operations on a file's bytes are redirected to a datanode."""
