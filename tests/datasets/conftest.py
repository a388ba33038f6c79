from zipfile import ZIP_DEFLATED, ZipFile

import pytest

# A triangle, an edge beside an isolated node, and a last graph without edges.
TOY = {
    "A": "1, 2\n2, 1\n2, 3\n3, 2\n1, 3\n3, 1\n4, 5\n5, 4\n",
    "graph_indicator": "1\n1\n1\n2\n2\n2\n3\n",
    "graph_labels": "1\n-1\n1\n",
}


@pytest.fixture
def write_tu(tmp_path):
    """Write the toy set with some files replaced, or left out where they are None."""

    def write(where="TOY", name="TOY", prefix="", **parts):
        path = tmp_path / where
        files = {
            f"{prefix}{name}_{part}.txt": text.encode() if isinstance(text, str) else text
            for part, text in {**TOY, **parts}.items()
            if text is not None
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() == ".zip":
            with ZipFile(path, "a", ZIP_DEFLATED) as archive:
                for file, content in files.items():
                    archive.writestr(file, content)
        else:
            path.mkdir(exist_ok=True)
            for file, content in files.items():
                (path / file).write_bytes(content)
        return path

    return write
