"""The daily mood rating that comes with emotide. It is no validated scale. Higher is lower in mood."""

from emotide.questionnaires.instrument import Instrument, Option, Question
from emotide.questionnaires.schedule import Form

_ANSWERS = ("Very good", "Fairly good", "In between", "Rather low", "Very low")
MOOD = Instrument(
    "Your day",
    (
        Question(
            "mood",
            "Taking today as a whole, how has your mood been?",
            tuple(Option(text, float(score)) for score, text in enumerate(_ANSWERS)),
        ),
    ),
)
DAILY_MOOD = Form("low_mood", MOOD, high_from=4.0)
