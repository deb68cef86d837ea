"""A client of any WebHDFS server or HttpFS gateway."""
