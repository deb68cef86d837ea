from tests.storage.support import STEADY, fails_with, put


def test_a_protected_directory_stays_until_it_is_empty(new_cluster):
    fs = new_cluster(STEADY | {"fs.protected.directories": "/a/kept/, /none"}, datanodes=1).fs
    put(fs, "/a/kept/f", b"data")
    fs.mkdir("/a/kept-not")
    for path in ("/a", "/a/kept"):
        with fails_with("EACCES", "protected directory /a/kept"):
            fs.delete(path, recursive=True)
        with fails_with("EACCES", "protected directory /a/kept"):
            fs.rename(path, "/moved")
        with fails_with("EACCES", "protected directory /a/kept"):
            fs.check_replaceable(path)
        with fails_with("EACCES", "protected directory /a/kept"):
            fs.replace_directory("/user", path)
    fs.delete("/a/kept-not")
    fs.delete("/a/kept/f")
    fs.delete("/a", recursive=True)
    assert fs.listdir("/") == ["user"]
