"""The credit that a bundle carries for what it was trained on."""

from emotide.bundle.manifest import Notice

WORKS = {
    "crema-d": Notice(
        "CREMA-D", "ODbL 1.0 and DbCL 1.0", "Cao et al. 2014, IEEE Trans. Affective Computing 5(4)"
    ),
    "ravdess": Notice("RAVDESS", "CC BY-NC-SA 4.0", "Livingstone and Russo 2018, PLoS ONE 13(5)"),
    "nemo": Notice("nEMO", "CC BY-NC-SA 4.0", "Christop 2024, LREC-COLING"),
    "librispeech": Notice("LibriSpeech", "CC BY 4.0", "Panayotov et al. 2015"),
    "resd": Notice("RESD", "MIT", "Aniemore"),
    "speechocean": Notice("speechocean762", "Free for commercial use", "Zhang et al. 2021"),
    "music": Notice("Instrumental music", "CC BY 4.0", "Tanner Helland"),
    "esc10": Notice("ESC-10", "CC BY 3.0", "Piczak 2015"),
    "rooms": Notice("Aachen Impulse Response database 1.4", "MIT", "RWTH Aachen University"),
    "silero": Notice("Silero VAD 6.2.3", "MIT", "Copyright (c) 2020-present Silero Team"),
    "resemblyzer": Notice("Resemblyzer 0.1.4", "Apache-2.0", "Resemble AI"),
    "whisper": Notice("Whisper", "MIT", "Copyright (c) 2022 OpenAI"),
    "opensmile": Notice("openSMILE", "audEERING Research License, non-commercial", "audEERING GmbH"),
}
