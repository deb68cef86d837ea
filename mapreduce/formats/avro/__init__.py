"""Avro container files, in and out."""
