"""Whether a reply asks for a switch to be on or off. The words are model-translated."""

import re
from functools import cache

# Stems for "on", then for "off".
_STEMS = {
    "ar": ("التفعيل|تفعيل|شغ", "التعطيل|تعطيل|أطف|إطفاء|إيقاف"),
    "bg": ("включ", "изключ"),
    "bn": ("চালু", "বন্ধ"),
    "ca": ("activ|enc[eé]", "desactiv|apag"),
    "cs": ("zapn|zapí", "vypn|vypí(?!nač)"),
    "da": (r"til\b|tænd", r"fra\b|sluk"),
    "de": (
        r"(?:an|ein)\b(?! \w)|(?:an|ein)(?:ge)?schalt|aktivier",
        r"aus\b|aus(?:ge)?schalt|deaktiv",
    ),
    "el": ("ενεργ|άναψ", "ανενεργ|απενεργ|σβ[ήη]"),
    "es": ("activ|enc[ie]", "sin activ|desactiv|apag"),
    "fa": ("روشن", "خاموش"),
    "fi": ("pääll[äe]", "pois|sammut"),
    "fil": ("nakabukas|buksan", "nakapatay|patayin"),
    "fr": ("en service|activ|allum", "hors service|désactiv|étein"),
    "he": ("מופעל|הפעל|הדלק", "כבוי|כבה|לכבות"),
    "hi": ("चालू", "बंद"),
    "hr": ("uključ", "isključ"),
    "hu": ("bekapcsol", "kikapcsol"),
    "id": ("aktif|nyala", "nonaktif|mati"),
    "it": ("in funzione|attiv|acce[ns]", "non in funzione|disattiv|spe[gn]"),
    "ja": ("オン", "オフ"),
    "ko": ("[켜켠켭]", "[꺼끄끈끕]"),
    "mr": ("चालू", "बंद"),
    "ms": ("hidup", "mati"),
    "nb": (r"på\b", r"av\b"),
    "nl": (r"aan\b|aanzet|inschakel", r"uit\b|uitzet|uitschakel"),
    "pl": ("włącz", "wyłącz"),
    "pt": ("lig[aou]|ativ", "deslig|desativ"),
    "ro": ("porn|activ", "opr[ei]|dezactiv"),
    "ru": ("включ", "выключ(?!ател)|отключ"),
    "sk": ("zapn|zapí", "vypn|vypí(?!nač)"),
    "sv": (r"påslag|på\b", r"avslag|av\b"),
    "sw": ("kuwash|washa", "kuzim|zima"),
    "ta": ("இயக்க", "அணை"),
    "te": ("ఆన్", "ఆఫ్"),
    "th": ("เปิด", "ปิด"),
    "tr": ("aç", "kapa[lt]"),
    "uk": ("увімк|ввімк", "вимк"),
    "ur": ("آن", "آف|بند"),
    "vi": ("bật", "tắt"),
    "zh": ("开启|打开", "关闭|关掉"),
    "zh-Hant": ("開啟|打開", "關閉|關掉"),
}
_UNSPACED = {"ja", "ko", "th", "zh", "zh-Hant"}
_ON = r"(?<!click )(?<!press )on\b|enabl|activat"
_OFF = r"off\b|disabl|deactivat|unset"
_AS_IT_IS = re.compile(r"\b(?:is|was|currently|still|now|from) (?:on|off)\b", re.IGNORECASE)
_BREAK = re.compile(r"[.;!?\n。\d]|\b(?:so|and|because|since|then)\b", re.IGNORECASE)


def wanted_state(language: str, text: str, switch: str) -> bool | None:
    """What the words around the last mention of a switch's number ask for, if anything."""
    before, _, after = text.rpartition(switch)
    lead = _BREAK.split(before[-40:])[-1].rpartition(",")[2]
    around = _AS_IT_IS.sub("", f"{lead} {_BREAK.split(after[:40])[0]}")
    words = _pattern(language).findall(around)
    return not words[-1] if words else None


@cache
def _pattern(language: str) -> re.Pattern[str]:
    on, off = _STEMS.get(language, (_ON, _OFF))
    start = "" if language in _UNSPACED else r"(?<![^\W\d])"
    return re.compile(rf"({start}(?:{off})|\b(?:{_OFF}))|{start}(?:{on})|\b(?:{_ON})", re.I)
