import gzip
import os
import re
import tarfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from random import Random
from threading import Thread

import pytest

from gnnx.core.errors import InputError
from gnnx.datasets import describe, load_dataset
from gnnx.datasets.cache import cache_folder


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.wfile.write(self.server.answer)


def answer(body, status="200 OK", header=""):
    return f"HTTP/1.1 {status}\r\nConnection: close\r\n{header}\r\n".encode() + body


@pytest.fixture(autouse=True)
def site(monkeypatch, tmp_path):
    """A stand-in for the TU site on loopback, with an empty cache and working folder."""
    with HTTPServer(("127.0.0.1", 0), Site) as server:
        server.requests, server.answer = [], answer(b"", "404 Not Found")
        monkeypatch.setenv("GNNX_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("GNNX_CACHE", str(tmp_path / "cache"))
        monkeypatch.chdir(tmp_path)
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_first_folder_of_gnnx_data_wins_at_any_depth_and_case(write_tu, monkeypatch, site):
    write_tu("first/deep/er/Mutag.ZIP", "FIRST")
    write_tu("second/MUTAG.zip", "SECOND")
    write_tu("cache/tu/MUTAG.zip", "CACHED")
    assert load_dataset("mutag").name == "CACHED"
    monkeypatch.setenv("GNNX_DATA", os.pathsep.join(["missing", "", "first", "second"]))
    assert load_dataset("mutag").name == "FIRST"
    assert site.requests == []


@pytest.mark.parametrize("where", ["data", "data/mine.v2", "data/mine.v2/raw", "data/other"])
def test_unpacked_files_are_found_by_their_name(write_tu, monkeypatch, where):
    write_tu(where, "Mine.v2")
    monkeypatch.setenv("GNNX_DATA", "data")
    assert load_dataset("mine.v2").name == "Mine.v2"


def test_links_are_followed_but_not_in_circles(write_tu, monkeypatch, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/loop").symlink_to(tmp_path / "data")
    (tmp_path / "data/disk").symlink_to(write_tu("elsewhere/TOY.zip").parent)
    monkeypatch.setenv("GNNX_DATA", "data")
    assert load_dataset("toy").name == "TOY"
    with pytest.raises(InputError, match="Unknown dataset"):
        load_dataset("absent")


def test_a_path_beats_a_plugin_but_a_folder_of_results_does_not(write_tu):
    Path("cardinality").mkdir()
    Path("cardinality/best.yaml").touch()
    assert load_dataset("cardinality").name == "cardinality"
    write_tu("cardinality")
    assert load_dataset("cardinality").name == "TOY"


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("cardinalty", "Did you mean 'cardinality'?"),
        ("MUTAGG", "Did you mean 'MUTAG'?"),
        ("reddit_binary", "Did you mean 'REDDIT-BINARY'?"),
        ("my-molecule", "Did you mean 'my-molecules'?"),
        ("dta", "Did you mean 'data'?"),
        ("qqqq", "Unknown dataset 'qqqq'. Give a path"),
        ("data/my-molecules", "Did you mean data/my-molecules.zip?"),
        ("data/MUTAG", "There is no file or folder data/MUTAG."),
        ("./MUTAG", "There is no file or folder MUTAG."),
        ("MUTAG/", "There is no file or folder MUTAG."),
        ("MUTAG.zip", "There is no file or folder MUTAG.zip."),
        (Path("MUTAG"), "There is no file or folder MUTAG."),
        ("~nobody-at-all/MUTAG", "There is no file or folder"),
        ("data", "Give one in it, such as data/my-molecules.zip."),
        ("ZINC_full", "regression"),
        (" ", "empty"),
        ("x" * 5000, "Cannot read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_explained_without_a_download(write_tu, monkeypatch, site, typed, message):
    write_tu("data/my-molecules.zip")
    monkeypatch.setenv("GNNX_DATA", "data")
    with pytest.raises(InputError, match=re.escape(message)):
        load_dataset(typed)
    assert site.requests == []


def test_a_mistyped_gnnx_data_causes_no_download(monkeypatch, site):
    monkeypatch.setenv("GNNX_DATA", "dta")
    with pytest.raises(InputError, match="GNNX_DATA names dta, which does not exist"):
        load_dataset("MUTAG")
    assert site.requests == []


def test_a_published_set_is_downloaded_once_with_progress_on_stderr(write_tu, site, capsys):
    site.answer = answer(write_tu("upstream.zip", "Letter-high").read_bytes())
    assert load_dataset("letter-HIGH").name == load_dataset("Letter-high").name == "Letter-high"
    assert site.requests == ["/Letter-high.zip"]
    assert [path.name for path in cache_folder().glob("tu/*")] == ["Letter-high.zip"]
    shown = capsys.readouterr()
    assert shown.out == ""
    assert "Downloading Letter-high.zip" in shown.err


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda zip: answer(zip[:99], header="Content-Length: 500\r\n"), "cut after 99 of 500"),
        (lambda zip: answer(b"ff\r\nPK", header="Transfer-Encoding: chunked\r\n"), "was cut"),
        (lambda zip: answer(zip[:99]), "MUTAG.zip is damaged"),
        (lambda zip: answer(zip[:45] + b"\0\0" + zip[47:]), "MUTAG.zip is damaged"),
        (lambda zip: answer(b"\n<!DOCTYPE html><p>Log in to use the Wi-Fi"), "a web page"),
        (lambda zip: answer(b"", "503 Service Unavailable"), "answered 503"),
        (lambda zip: answer(zip, header=f"Content-Length: {2**40}\r\n"), "limit"),
        (lambda zip: b"", "was cut"),
    ],
)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(write_tu, site, spoil, cause):
    site.answer = spoil(write_tu("upstream.zip", "MUTAG").read_bytes())
    with pytest.raises(InputError, match=cause) as refusal:
        load_dataset("MUTAG")
    assert f"by hand and save it as {cache_folder() / 'tu' / 'MUTAG.zip'}" in str(refusal.value)
    assert not [path for path in cache_folder().rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda archive: archive[:-5000], "cut or damaged"),
        (lambda archive: archive[:-1], "cut or damaged"),
        (lambda archive: gzip.compress(b"<html>"), "not a tar archive"),
        (lambda archive: b"<html>", "a web page"),
    ],
)
def test_a_bad_iccma_archive_of_no_stated_length_never_enters_the_cache(site, spoil, cause):
    Path("f.apx").write_text(f"% {Random(0).randbytes(100_000).hex()}")
    with tarfile.open("upstream", "w:gz") as archive:
        archive.add("f.apx")
    site.answer = answer(spoil(Path("upstream").read_bytes()))
    with pytest.raises(InputError, match=f"{cause}.*by hand and save it as"):
        load_dataset("iccma17")
    assert not [path for path in cache_folder().rglob("*") if path.is_file()]


def test_a_password_in_the_mirror_is_not_shown(monkeypatch, site):
    monkeypatch.setenv("GNNX_MIRROR", f"http://me:sesame@127.0.0.1:{site.server_port}")
    with pytest.raises(InputError, match="GNNX_MIRROR cannot hold") as refusal:
        load_dataset("MUTAG")
    assert "sesame" not in str(refusal.value)


@pytest.mark.parametrize("typed", ["data/debates", "Debates", "data/debates/one.apx"])
def test_frameworks_are_found_by_path_or_name_and_solved_on_request(monkeypatch, typed):
    Path("data/debates").mkdir(parents=True)
    Path("data/debates/one.apx").write_text("arg(a).\narg(b).\natt(a,b).\n")
    monkeypatch.setenv("GNNX_DATA", "data")
    unsolved = load_dataset(typed, solve=False)
    assert (describe(unsolved)["edges"], unsolved.data.accepted) == (1, {})
    assert load_dataset(typed).data.accepted["DS-PR"].tolist() == [1, 0]
