"""docs/corpora.md"""

from emotide_training.corpora import load
from tests.docs.manual import examples, shell

MANIFEST, TABLE = examples("docs/corpora.md", "csv")


def lay_out(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def described(manifest):
    return [(clip.path.name, clip.speaker, clip.label) for clip in load(manifest)]


def test_the_manifest_reads(tmp_path):
    lay_out(tmp_path, "audio/001.wav", "audio/002.m4a", "audio/003.flac")
    (tmp_path / "manifest.csv").write_text(MANIFEST)
    assert described(tmp_path / "manifest.csv") == [
        ("001.wav", "P001", "anger"),
        ("002.m4a", "P001", "sadness"),
        ("003.flac", "P002", "anxious"),
    ]


def test_a_folder_becomes_a_manifest(tmp_path):
    lay_out(
        tmp_path / "recordings",
        "P001/Angry/é, 1.WAV",
        "P001/Angry/._1.wav",
        "P002/sad/2.m4a",
        "P002/sad/a.txt",
    )
    (script,) = examples("docs/corpora.md", "python")
    shell("python -", tmp_path, typed=script)
    assert described(tmp_path / "manifest.csv") == [
        ("é, 1.WAV", "P001", "anger"),
        ("2.m4a", "P002", "sadness"),
    ]


def test_the_feature_table_reads(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    assert [
        (c.label, dict(zip(c.columns, c.features, strict=True))) for c in load(tmp_path / "table.csv")
    ] == [
        ("anger", {"f0_mean": 221.5, "energy_mean": 0.081}),
        ("sadness", {"f0_mean": 164, "energy_mean": 0.012}),
    ]
