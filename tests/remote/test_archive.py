import gzip
import io
import tarfile

import pytest

from bot.core.remote import limits
from bot.core.remote.archive import read_archive, unpack_chart
from bot.core.remote.results import FetchError
from tests.hosts import tgz


def test_files_and_empty_directories_are_kept_and_links_are_not():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        kinds = {"./": tarfile.DIRTYPE, "./a": tarfile.REGTYPE, "empty": tarfile.DIRTYPE, "pipe": tarfile.FIFOTYPE}
        for name, kind in (kinds | {"soft": tarfile.SYMTYPE, "hard": tarfile.LNKTYPE}).items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, "a"
            archive.addfile(member)
    tree = read_archive(packed.getvalue())
    assert (list(tree.files), tree.children(".")) == (["a"], ["a", "empty"])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (tgz({"a/../../b": ""}), "unsafe path"),
        (tgz({"/b": ""}), "unsafe path"),
        (tgz({"a" * 300: ""}), "unsafe path"),
        (tgz({"a": "", "a/b": ""}), "both as a file and as a directory"),
        (tgz({str(name): "" for name in range(11)}), "more than 10 files"),
        (tgz({"a": bytes(2 << 20)}), "more than 1 MB"),
        (tgz({"a": "one"})[:-20], "not a whole"),
        (gzip.compress(b"text"), "not a whole"),
        (b"", "not a whole"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused(monkeypatch, data, words):
    monkeypatch.setattr(limits, "FILES", 10)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    with pytest.raises(FetchError) as refusal:
        read_archive(data)
    assert words in str(refusal.value.reason)


def test_a_chart_loses_its_directory():
    assert set(unpack_chart(tgz({"app/Chart.yaml": "", "app/templates/a": ""})).files) == {"Chart.yaml", "templates/a"}
    assert "not a packaged chart" in str(unpack_chart(tgz({"app/values.yaml": ""})).reason)
