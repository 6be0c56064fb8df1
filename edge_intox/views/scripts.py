"""What a driver is told, and asked to say."""

import os
from typing import NamedTuple

from edge_intox.events import Trouble


class Script(NamedTuple):
    kept: str
    learned: str  # added to that, for a driver who is to agree to learning too
    consent: str  # a question
    consent_by_talking: str  # where nobody can type an answer
    yes: tuple[str, ...]
    declined: str
    read: str
    passage: str
    # Talk in a car is not read aloud, and the two differ, so most of an enrollment is free talk.
    answer: str
    questions: tuple[str, ...]
    task: str  # the spoken check's, which ends an enrollment
    read_for_check: str
    # The tempo of a text that is known by heart says little, so these are taken by chance.
    check_passages: tuple[str, ...]
    speech: str
    advice: dict[Trouble, str]


ENGLISH = Script(
    kept=(
        "What you say now is kept on this device, with a voiceprint made from it, until your "
        "profile is deleted. It is used to know your voice, and to listen for signs of alcohol in "
        "it on your trips. The result may be passed to whoever runs this device. The sound of a "
        "trip is never kept or sent. Enroll only when you have drunk no alcohol."
    ),
    learned=(
        "Averages of how you spoke on your last 30 days of trips and checks, with their times, "
        "are kept too, to learn your usual voice. You can withdraw from that at any time."
    ),
    consent="Do you, the driver, agree? [y/N]",
    consent_by_talking="By talking now, you agree. If you do not, say nothing or press Ctrl-C.",
    yes=("y", "yes"),
    declined="Nothing was recorded.",
    read="Talk alone and in your everyday voice, with the radio off. Begin by reading aloud:",
    passage=(
        "The road to the coast climbs through two villages and a pine forest. If the bridge is "
        "closed, turn left at the bakery and follow the river for about six miles. There is a "
        "small garage by the church, where the owner sells apples and honey. We usually stop "
        "there, check the tyres, and share a flask of tea before the last long hill."
    ),
    answer="Then answer freely, in whole sentences. Pauses are fine.",
    questions=(
        "How do you get from home to work?",
        "What did you eat this week, and who cooked it?",
        "Where did you last go on holiday, and what would you do there again?",
        "What do you see from your kitchen window?",
        "How would you spend a free Saturday?",
    ),
    task="Now describe what you see around you, inside the vehicle and outside.",
    read_for_check="Read aloud at your everyday pace, with the radio off. At the end, start again.",
    check_passages=(
        "The market opens at seven, and by eight the square is full of vans. The cheese seller "
        "always parks beside the fountain, although the shade is better by the town hall. Most "
        "people buy their vegetables first and leave the eggs until last.",
        "Our neighbour is building a wooden boat in his shed. He began three winters ago, with a "
        "drawing from the library. The hull is nearly finished now, and everybody in the street "
        "is wondering how he will get it through the door.",
        "The early train was late again on Thursday, so we walked along the canal. A heron stood "
        "on the lock gate and took no notice of us. By the time we reached the old brickworks, "
        "the fog had lifted and the fields were shining.",
        "To make the soup, chop two onions and let them soften in a little butter. Add the "
        "carrots, a handful of lentils and enough water to cover them. Leave it on a low flame "
        "for half an hour, and serve it with fresh bread.",
        "The new library has a garden on its roof. Children go up there after school to water "
        "the beans and look for snails. On a clear afternoon you can see the harbour, the "
        "football ground and a long row of windmills.",
        "We painted the hallway yellow last spring. It took a whole weekend, because the cat "
        "kept climbing the ladder. The colour looked rather bright at first, but on dark "
        "mornings we are glad that we chose it.",
    ),
    speech="{:.0f} of {:.0f} s of speech",
    advice={
        Trouble.QUIET: "Too quiet: speak up, come closer, or raise the microphone's gain.",
        Trouble.CLIPPED: "The sound is clipped: move back, or lower the microphone's gain.",
        Trouble.NOISY: "Your voice is not clear of the noise: turn off the fan and the radio.",
        Trouble.ANOTHER_VOICE: "The voice does not match: talk alone, into the usual microphone.",
    },
)

GERMAN = Script(
    kept=(
        "Was Sie jetzt sagen, bleibt mit einem daraus berechneten Stimmprofil auf diesem Gerät, "
        "bis Ihr Profil gelöscht wird. Es dient dazu, Ihre Stimme zu erkennen und während der "
        "Fahrt auf Anzeichen von Alkohol zu prüfen. Das Ergebnis kann an den Betreiber des Geräts "
        "gehen. Der Ton einer Fahrt wird nie gespeichert oder gesendet. Sprechen Sie Ihr Profil "
        "nur ein, wenn Sie keinen Alkohol getrunken haben."
    ),
    learned=(
        "Außerdem werden Mittelwerte Ihrer Sprechweise aus den letzten 30 Fahrtagen mit Uhrzeit "
        "gespeichert, um Ihre übliche Stimme zu lernen. Das können Sie jederzeit widerrufen."
    ),
    consent="Sind Sie als Fahrerin oder Fahrer einverstanden? [j/N]",
    consent_by_talking=(
        "Wenn Sie jetzt sprechen, stimmen Sie zu. Sonst schweigen Sie oder drücken Sie Strg-C."
    ),
    yes=("j", "ja", "y", "yes"),
    declined="Es wurde nichts aufgenommen.",
    read="Sprechen Sie allein, ohne Radio und so wie immer. Lesen Sie zuerst laut vor:",
    passage=(
        "Hinter dem Bahnhof führt eine schmale Straße zum See hinunter. Im Sommer ist der "
        "Parkplatz schon am Vormittag voll, deshalb nehmen wir lieber das Fahrrad. Unterwegs "
        "kommt man an einer alten Mühle vorbei, in der es Kaffee und Pflaumenkuchen gibt. Wenn "
        "das Wetter hält, bleiben wir bis zum Abend und fahren durch den Wald zurück."
    ),
    answer="Antworten Sie dann frei, in ganzen Sätzen. Pausen stören nicht.",
    questions=(
        "Wie kommen Sie von zu Hause zur Arbeit?",
        "Was haben Sie diese Woche gegessen, und wer hat gekocht?",
        "Wo waren Sie zuletzt im Urlaub, und was würden Sie dort wieder tun?",
        "Was sehen Sie aus Ihrem Küchenfenster?",
        "Wie würden Sie einen freien Samstag verbringen?",
    ),
    task="Beschreiben Sie jetzt, was Sie um sich herum sehen, im Fahrzeug und draußen.",
    read_for_check="Lesen Sie ohne Radio und im gewohnten Tempo vor, am Ende wieder von vorn.",
    check_passages=(
        "Der Wochenmarkt beginnt um sieben, und eine Stunde später ist der Platz voll. Der "
        "Käsehändler steht immer neben dem Brunnen, obwohl es am Rathaus mehr Schatten gibt. Die "
        "meisten kaufen zuerst das Gemüse und ganz zum Schluss die Eier.",
        "Unser Nachbar baut in seinem Schuppen ein Boot aus Holz. Angefangen hat er vor drei "
        "Jahren, nach einem Plan aus der Bücherei. Der Rumpf ist fast fertig, und die ganze "
        "Straße fragt sich, wie er ihn durch die Tür bekommen will.",
        "Am Donnerstag hatte der Zug wieder Verspätung, also gingen wir am Kanal entlang. Auf "
        "der Schleuse stand ein Reiher und beachtete uns nicht. Als wir die alte Ziegelei "
        "erreichten, hatte sich der Nebel schon verzogen.",
        "Für die Suppe schneidet man zwei Zwiebeln klein und dünstet sie in etwas Butter. Dann "
        "kommen Möhren, eine Handvoll Linsen und reichlich Wasser dazu. Nach einer halben Stunde "
        "ist alles weich, und man reicht frisches Brot dazu.",
        "Die neue Schule hat einen Garten auf dem Dach. Nach dem Unterricht gießen die Kinder "
        "dort die Bohnen und suchen nach Schnecken. An klaren Tagen sieht man den Hafen, den "
        "Sportplatz und eine lange Reihe von Windrädern.",
        "Im Frühling haben wir den Flur gelb gestrichen. Es dauerte ein ganzes Wochenende, weil "
        "die Katze ständig auf die Leiter stieg. Anfangs fanden wir die Farbe zu kräftig, aber "
        "an dunklen Tagen sind wir froh darüber.",
    ),
    speech="{:.0f} von {:.0f} s Sprache",
    advice={
        Trouble.QUIET: "Zu leise: Sprechen Sie lauter oder näher am Mikrofon.",
        Trouble.CLIPPED: "Übersteuert: Halten Sie mehr Abstand oder stellen Sie den Pegel leiser.",
        Trouble.NOISY: "Ihre Stimme geht im Lärm unter: Schalten Sie Lüftung und Radio aus.",
        Trouble.ANOTHER_VOICE: "Die Stimme passt nicht: Sprechen Sie allein ins übliche Mikrofon.",
    },
)

SCRIPTS = {"en": ENGLISH, "de": GERMAN}


def script_in(language: str | None) -> Script:
    """By default, in the locale's language."""
    locale = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    return SCRIPTS[language or ("de" if locale.startswith("de") else "en")]
