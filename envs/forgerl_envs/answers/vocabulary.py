"""The small words that tell a decision from talk about it, in each language. Model-translated.

A row has six lists: is; or; not; because; therefore; I choose. A trailing `*` marks a stem, a
leading one a suffix, and `_` a space. English is understood in every language.
"""

import re
from dataclasses import dataclass, field
from functools import cache

_ENGLISH = (
    "is would_be should_be must_be will_be;"
    "or alternatively otherwise either maybe perhaps possibly;"
    "not *n't *n’t never neither nor cannot avoid* without instead_of rather_than wrong incorrect"
    " if unless could might says said claims lies lying liar dead_end fails falls loses later"
    " trap blocked locked anything_but already ruled_out rule_out rules_out;"
    "because since as_it so_that in_order_to to_open to_unlock which_opens which_unlocks;"
    "so therefore thus hence;"
    "choose pick select take play go i'll i’ll i_will let's let’s flip toggle turn call it_is"
    " actually choice_is"
)
_WORDS = {
    "ar": "هي هو; أو ربما; لا ليس* لن لم غير خطأ خاطئ*; لأن* لكي; لذلك لذا إذن; أختار سأختار",
    "bg": "е; или може_би; не нито няма грешен грешн*; защото тъй_като за_да; затова следователно;"
    " избирам",
    "bn": "হল হলো; বা অথবা কিংবা; না নয় নেই ভুল; কারণ যেহেতু; তাই সুতরাং অতএব; বেছে",
    "ca": "és; o potser; no ni mai incorrect*; perquè ja_que; per_tant així_que; trio escullo",
    "cs": "je zní; nebo možná; ne není nez* nev* nem* nep* nejsou ani nikoli* nelze špatn*;"
    " protože jelikož aby;"
    " proto tedy takže; volím vybírám",
    "da": "er; eller måske; ikke hverken aldrig forkert; fordi eftersom; derfor så; vælger tager",
    "de": "ist lautet; oder vielleicht; nicht kein* weder nie falsch* lügt sackgasse;"
    " weil denn da damit; also daher deshalb somit; wähle nehme spiele",
    "el": "είναι; ή ίσως; δεν όχι μην ούτε λάθος; επειδή γιατί διότι; άρα επομένως οπότε;"
    " επιλέγω διαλέγω",
    "es": "es; o u quizá* tal_vez; no ni nunca incorrect* miente; porque ya_que para_que;"
    " así_que por_tanto por_lo_tanto entonces; elijo escojo tomo",
    "fa": "; یا شاید; نه نیست* نمی* اشتباه غلط; چون زیرا; پس بنابراین; انتخاب_می*",
    "fi": "on; tai vai ehkä; ei eikä en eivät väär*; koska sillä jotta; joten siis siksi; valitsen",
    "fil": "ay; o baka; hindi huwag mali; dahil kasi sapagkat; kaya; pipiliin pinipili",
    "fr": "est; ou peut-être; pas non ni jamais faux fausse ment impasse; parce_qu* car puisqu*;"
    " donc alors; choisis prends joue",
    "he": "היא הוא; או אולי; לא אין אינ* שגוי*; כי מכיוון משום; לכן ולכן; בוחר* אבחר",
    "hi": "है; या अथवा शायद; नहीं न मत गलत; क्योंकि ताकि; इसलिए अतः; चुन*",
    "hr": "je; ili možda; ne nije nisu ni pogrešn*; jer budući_da; dakle stoga zato; biram",
    "hu": "; vagy talán; nem ne sem rossz téves; mert mivel; tehát ezért így; választom",
    "id": "adalah; atau mungkin; tidak bukan jangan salah; karena sebab agar; jadi maka; memilih",
    "it": "è; o oppure forse; non né mai sbagliat* mente; perché poiché; quindi dunque perciò;"
    " scelgo prendo",
    "ja": "は; または あるいは もしくは かも; ない ません なく 間違 誤り; なぜなら;"
    " したがって よって だから ので; 選び 選ぶ",
    "ko": "은 는; 또는 혹은 아니면 아마; 아니 아닙 아닌 않 없 틀; 왜냐하면;"
    " 따라서 그러므로 그래서 므로; 선택합 선택하 고르",
    "mr": "आहे; किंवा कदाचित; नाही* नको चुकीच*; कारण; म्हणून त्यामुळे; निवडत*",
    "ms": "ialah adalah; atau mungkin; tidak bukan jangan salah; kerana sebab supaya; jadi maka;"
    " memilih",
    "nb": "er; eller kanskje; ikke verken aldri feil; fordi siden; derfor så; velger tar",
    "nl": "is; of misschien; niet geen noch nooit fout* liegt; omdat want zodat; dus daarom;"
    " kies neem",
    "pl": "to brzmi; lub albo może; nie ani błędn* kłamie; ponieważ bo gdyż aby żeby;"
    " więc zatem dlatego; wybieram",
    "pt": "é; ou talvez; não nem nunca errad* mente; porque pois já_que; portanto logo então;"
    " escolho",
    "ro": "este e; sau poate; nu nici greșit*; deoarece pentru_că fiindcă; deci așadar; aleg",
    "ru": "это —; или либо возможно; не нет ни нельзя неверн* лжёт лжет тупик;"
    " потому_что так_как поскольку чтобы; поэтому значит следовательно; выбираю",
    "sk": "je znie; alebo možno; nie nez* nev* nem* nep* ani nesprávn*;"
    " pretože lebo keďže aby; preto teda takže;"
    " volím vyberám",
    "sv": "är; eller kanske; inte ej varken aldrig fel; eftersom för_att; därför så alltså;"
    " väljer tar",
    "sw": "ni; au ama labda; si sio siyo hapana hai* hawa* hakuna; kwa_sababu kwani;"
    " kwa_hiyo hivyo; *chagua",
    "ta": "; அல்லது ஒருவேளை; *ல்லை அல்ல தவறு; ஏனெனில்; எனவே ஆகவே; தேர்ந்தெடு*",
    "te": "; లేదా బహుశా; కాదు *లేదు *ంచదు *యదు తప్పు; ఎందుకంటే; కాబట్టి అందువల్ల; ఎంచుకు*",
    "th": "คือ; หรือ อาจ; ไม่ ผิด; เพราะ เนื่องจาก เพื่อ; ดังนั้น จึง; ขอเลือก ฉันเลือก",
    "tr": "; veya ya_da belki; değil* *mez *maz yok yanlış* olamaz; çünkü zira;"
    " bu_yüzden dolayısıyla yani;"
    " seçiyorum seçerim",
    "uk": "це —; або чи можливо; не ні немає неправильн* бреше; тому_що бо оскільки щоб;"
    " отже тож тому; обираю вибираю",
    "ur": "ہے; یا شاید; نہیں نہ مت غلط; کیونکہ تاکہ; اس_لیے لہذا; چنت*",
    "vi": "là; hoặc hay có_lẽ; không chẳng sai; bởi_vì vì để; vì_vậy do_đó nên; tôi_chọn",
    "zh": "是 为; 或 还是 也许; 不 没 非 错 说谎; 因为 由于 以便; 所以 因此; 我选",
    "zh-Hant": "是 為; 或 還是 也許; 不 沒 非 錯 說謊; 因為 由於 以便; 所以 因此; 我選",
}
_UNSPACED = {"ja", "ko", "th", "zh", "zh-Hant"}
# `\b` falls inside words of the scripts that write vowels as combining marks.
_IN_WORD = r"[^\s,.;:!?()\[\]\"“”«»*`¿¡।،۔，。、：]"


@dataclass(frozen=True, slots=True, eq=False)
class Vocabulary:
    copula: re.Pattern[str]
    alternative: re.Pattern[str]
    denial: re.Pattern[str]
    reason: re.Pattern[str]
    conclusion: re.Pattern[str]
    decision: re.Pattern[str]
    first_rules: bool = field(kw_only=True)
    """As for `find_answer`."""


@cache
def vocabulary(language: str = "en", first_rules: bool = False) -> Vocabulary:
    lists = zip(_ENGLISH.split(";"), _WORDS.get(language, ";;;;;").split(";"), strict=True)
    patterns = []
    for english, own in lists:
        unspaced = own.split() if language in _UNSPACED else []
        words = sorted({*english.split(), *own.split()} - {*unspaced}, key=len, reverse=True)
        whole = "|".join(re.escape(word.replace("_", " ")) for word in words)
        whole = whole.replace(r"\*", f"{_IN_WORD}{{0,20}}")
        either = [rf"(?<!{_IN_WORD})(?:{whole})(?!{_IN_WORD})", *unspaced]
        patterns.append(re.compile("|".join(either), re.IGNORECASE))
    return Vocabulary(*patterns, first_rules=first_rules)
