import subprocess
import sys
from collections import Counter

import pytest

from emotide.errors import InputError
from emotide_training.corpora import load
from tests.needs import corpus
from tests.workbooks import saved


def lay_out(root, *files):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def described(corpus):
    return {clip.path.name: (clip.speaker, clip.label) for clip in load(corpus)}


def test_crema_d_takes_one_copy_of_each_clip_and_the_odd_name(tmp_path):
    lay_out(
        tmp_path,
        "AudioWAV/1001_DFA_ANG_XX.wav",
        "AudioMP3/1001_DFA_ANG_XX.mp3",
        "VideoFlash/1001_DFA_ANG_XX.flv",
        "AudioWAV/1040_ITH_SAD_X.WAV",
        "AudioWAV/._1001_DFA_HAP_XX.wav",
    )
    assert described(f"CREMA-D={tmp_path}") == {
        "1001_DFA_ANG_XX.wav": ("1001", "anger"),
        "1040_ITH_SAD_X.WAV": ("1040", "sadness"),
    }


def test_ravdess_leaves_out_song_video_and_its_second_copy(tmp_path):
    speech = "Actor_07/03-01-03-01-01-01-07.wav"
    song, video = "Actor_07/03-02-03-01-01-01-07.wav", "Actor_07/01-01-03-01-01-01-07.mp4"
    lay_out(tmp_path, speech, f"audio_speech_actors_01-24/{speech}", song, video)
    assert [(clip.speaker, clip.label) for clip in load(f"ravdess={tmp_path}")] == [("07", "happiness")]


def test_iemocap_keeps_scripted_and_improvised_apart(tmp_path):
    turns = {
        "Ses01F_impro05a_M003": "exc",
        "Ses01F_impro05a_F000": "xxx",
        "Ses01F_impro05a_F001": "fru",
        "Ses01F_script01_1b_F002": "sad",
    }
    labels = tmp_path / "Session1/dialog/EmoEvaluation"
    labels.mkdir(parents=True)
    (labels / "._Ses01F_impro05a.txt").write_bytes(b"\x00\x05\x16\x07\xff")
    for turn, label in turns.items():
        dialog = turn.rpartition("_")[0]
        lay_out(tmp_path, f"Session1/sentences/wav/{dialog}/{turn}.wav", f"Session1/dialog/wav/{dialog}.wav")
        with (labels / f"{dialog}.txt").open("a", newline="\r\n") as file:
            file.write(f"[6.2901 - 8.2357]\t{turn}\t{label}\t[2.5000, 2.5000, 2.5000]\nC-E2:\tAnger;\t()\n\n")
    assert described(f"iemocap-improvised={tmp_path}") == {
        "Ses01F_impro05a_M003.wav": ("Ses01M", "happiness"),
        "Ses01F_impro05a_F001.wav": ("Ses01F", "frustration"),
    }
    assert described(f"iemocap-scripted={tmp_path}") == {"Ses01F_script01_1b_F002.wav": ("Ses01F", "sadness")}
    assert len(load(f"iemocap={tmp_path}")) == 3


@pytest.mark.parametrize(("labels", "audio"), [("Evalution.txt", "Audio/"), ("Evaluation.txt", "")])
def test_msp_improv_takes_the_raters_label_not_the_intended_one(tmp_path, labels, audio):
    names = ["IMPROV-S01A-F01-S-FM01", "IMPROV-S01A-M01-P-MF02", "IMPROV-S01A-M01-T-MF03"]
    lay_out(tmp_path, *(f"{audio}session1/S01A/{name[16]}/MSP-{name}.wav" for name in names))
    (tmp_path / labels).write_text(
        "".join(
            f"UTD-{name}.avi; {label}; A:3.0; V:NaN; D:NaN;\nUTD-{name}-p1; Angry; Angry; A:4.0;\n\n"
            for name, label in zip(names, "NHX", strict=True)
        )
    )
    assert all(clip.path.is_file() for clip in load(f"msp-improv={tmp_path}"))
    assert described(f"msp-improv={tmp_path}") == {
        "MSP-IMPROV-S01A-F01-S-FM01.wav": ("F01", "neutral"),
        "MSP-IMPROV-S01A-M01-P-MF02.wav": ("M01", "happiness"),
    }


def test_enterface_goes_by_its_folders(tmp_path):
    lay_out(
        tmp_path,
        "subject 11/anger/sentence 1/s12_an_1.avi",
        "subject 12/anger/sentence 1/s12_an_1.avi",
        "subject 12/anger/sentence 1/s12_an_1.wav",
        "subject 16/surprise/sentence 3/s16_su_3avi.avi",
        "subject 3/fear/sentence 2/s_3_fe_2.avi",
        "subject 3/fear/sentence 2/Thumbs.db",
        "subject 6/anger/s6_an.avi",
    )
    found = [(clip.speaker, clip.label, clip.path.suffix) for clip in load(f"enterface={tmp_path}")]
    assert found == [
        ("11", "anger", ".avi"),
        ("12", "anger", ".wav"),
        ("16", "surprise", ".avi"),
        ("3", "fear", ".avi"),
    ]


def test_a_manifest_from_a_spreadsheet_reads_like_a_clean_one(tmp_path):
    home = lay_out(tmp_path / "corpus", "audio/é.wav", "audio/b.wav", "audio/c.wav")
    manifest = home / "m.csv"
    manifest.write_text(
        "path,speaker,label\naudio/é.wav,P001,anger\naudio/b.wav,P001,sadness\naudio/c.wav,P002,very calm\n",
        encoding="utf-8",
    )
    clean = load(manifest)
    manifest.write_text(
        "Label;Speaker;PATH;Note\r\n;;;\r\nAngry;P001;Audio\\É.WAV;\r\n SAD ;p001;.\\audio\\b.wav;a, b\r\n"
        "Very  Calm;P002;C:\\Users\\lab\\Corpus\\audio\\c.wav\r\nsad;P001;audio/b.wav\r\n",
        encoding="utf-8-sig",
    )
    assert load(manifest) == clean
    assert [clip.label for clip in clean] == ["anger", "sadness", "very calm"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,speaker,label\na.wav,P001,sad\n\nb.wav,P001,sad", "row 4: there is no file b.wav"),
        ("path,speaker,label\nD:\\other\\a.wav,P001,sad", "row 2: there is no file"),
        ("path,speaker,label\na.wav,P001,sad\nA.wav,P001,happy", "row 3: row 2 gives A.wav another"),
        ("path,speaker,label\na.wav,,sad", "row 2: the speaker is empty"),
        ("file,speaker,label\na.wav,P001,sad", "missing: path"),
        ("path,speaker,label\n", "no labelled recordings"),
        ("id,x\nclip,1", "row 2: give clip a speaker and a label"),
        ("id,x\ns1_an_1,nan\ns1_an_2,1", "row 2, column x: 'nan' is not a plain number"),
        ("id,x\ns1_an_1,1e300", "is not a plain number under 1e"),
        ("id,file,speaker,label\n1,01.wav,P001,sad", "without a path column"),
        ("id;x;y\ns1_an_1;1,234;0.5", "row 2, column x: '1,234'"),
        ('id,x\ns1_an_1,"1,250"\ns1_an_2,980', "row 2, column x: '1,250' .* may group thousands"),
        ("id;x\ns1_an_1;1.250\ns1_an_2;980", "row 2, column x: '1.250' .* may group thousands"),
        ("id;x\ns1_an_1;0,5\ns1_an_2;1.250", "row 3, column x: '1.250' .* may group thousands"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, cause):
    (lay_out(tmp_path, "a.wav") / "m.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        load(tmp_path / "m.csv")


def test_a_feature_table_takes_speaker_and_label_from_its_columns_or_its_ids(tmp_path):
    (tmp_path / "t.csv").write_text(
        "id;F0;speaker;label;note\n03-01-05-01-01-01-02;1,5;;;checked\ns16_su_3avi;-2e-1;;\nown;3;P001;Happy\n"
        "more;4;p001;sad\n"
    )
    assert [(c.speaker, c.label, *c.columns, *c.features) for c in load(tmp_path / "t.csv")] == [
        ("02", "anger", "f0", 1.5),
        ("16", "surprise", "f0", -0.2),
        ("P001", "happiness", "f0", 3),
        ("P001", "sadness", "f0", 4),
    ]


def test_links_in_a_circle_give_each_recording_once(tmp_path):
    lay_out(tmp_path, "subject 1/anger/sentence 1/a.wav")
    for name in ("here", "there"):
        (tmp_path / name).symlink_to(tmp_path)
    assert len(load(f"enterface={tmp_path}")) == 1


def test_a_folder_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("emotide_training.corpora.clip.MOST_FILES", 3)
    with pytest.raises(InputError, match="more than 3 files"):
        load(f"nemo={lay_out(tmp_path, *'abcd')}")


@pytest.mark.parametrize(("name", "speakers", "sad"), [("crema-d", 91, 1271), ("ravdess", 24, 192)])
def test_the_real_corpora_load_whole(name, speakers, sad):
    clips = load(f"{name}={corpus(name)}")
    assert len({clip.speaker for clip in clips}) == speakers
    assert Counter(clip.label for clip in clips)["sadness"] == sad


def test_corpora_load_without_the_training_libraries():
    code = "import sys, emotide_training.corpora; print({'torch', 'sklearn', 'joblib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_row_numbers_are_no_feature_and_one_plain_decimal_comma_settles_the_rest(tmp_path):
    (tmp_path / "t.csv").write_text(";Unnamed: 0.1;Unnamed: 0;id;x\n0;0;0;s1_an_1;1,250\n1;1;1;s1_sa_1;0,125")
    assert [(*c.columns, *c.features) for c in load(tmp_path / "t.csv")] == [("x", 1.25), ("x", 0.125)]


@pytest.mark.parametrize("kind", ["xlsx", "ods"])
def test_a_manifest_and_a_feature_table_may_be_workbooks(tmp_path, kind):
    file = lay_out(tmp_path, "a.wav") / f"corpus.{kind}"
    file.write_bytes(saved(kind, clips=[["path", "speaker", "label"], ["a.wav", 1001, "sad"]]))
    assert described(file) == {"a.wav": ("1001", "sadness")}
    file.write_bytes(saved(kind, clips=[["id", "x", "y"], ["s1_an_1", 1250, 1.25]]))
    assert [list(clip.features) for clip in load(file)] == [[1250, 1.25]]


@pytest.mark.parametrize(
    ("name", "labels", "turn", "line"),
    [
        ("iemocap", "dialog/EmoEvaluation/Ses03F_impro01.txt", "Ses03F_impro01_M003", "[1.0 - 2.0] {} sad"),
        ("msp-improv", "Evalution.txt", "MSP-IMPROV-S01A-F01-S-FM01", "{}.avi; S;"),
    ],
)
def test_a_linked_folder_is_read_and_one_out_of_reach_is_named(tmp_path, name, labels, turn, line):
    disk, home = lay_out(tmp_path / "disk", labels, f"wav/{turn}.wav"), lay_out(tmp_path / "corpus", "README")
    (disk / labels).write_text(line.format(turn))
    (home / "Session3").symlink_to(disk)
    assert [(clip.label, clip.path.is_file()) for clip in load(f"{name}={home}")] == [("sadness", True)]
    disk.rename(tmp_path / "unmounted")
    with pytest.raises(InputError, match=r"Session3 links to .*disk, which is not there"):
        load(f"{name}={home}")


def test_a_second_way_to_a_folder_neither_hides_nor_doubles_it(tmp_path):
    lay_out(tmp_path, "subject 1/anger/sentence 1/a.wav", "copy/README")
    for link in "latest", "copy/subject 1":
        (tmp_path / link).symlink_to(tmp_path / "subject 1")
    assert [clip.speaker for clip in load(f"enterface={tmp_path}")] == ["1"]
