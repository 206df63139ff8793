"""The scripts and languages of the model, in the order of src/charset/model/language.rs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    """A language, its letters, and the sources of its statistics as `kind:name`."""

    code: str
    letters: str
    sources: tuple[str, ...]
    # Letters of loanwords and names: their counts are kept, but they do not show that a text is in this language.
    loan_letters: str = ""


@dataclass(frozen=True)
class Script:
    """Languages that share one n-gram table of `2 ** slot_bits` hashed rows, each `lanes` bytes wide."""

    name: str
    lanes: int
    slot_bits: int
    languages: tuple[Language, ...]
    # Further letters that get a symbol of their own, because a legacy charset or an unlisted language has them.
    extra_letters: str = ""


def define_latin_language(code: str, accented: str, sources: str, loan_letters: str = "") -> Language:
    return define_language(code, "abcdefghijklmnopqrstuvwxyz" + accented, sources, loan_letters)


def define_language(code: str, letters: str, sources: str, loan_letters: str = "") -> Language:
    return Language(code, letters, tuple(sources.split()), loan_letters)


TONES = "\u0300\u0301\u0303\u0309\u0323"
VIETNAMESE = "àáâãèéêìíòóôõùúýăđĩũơưạảấầẩẫậắằẳẵặẹẻẽếềểễệỉịọỏốồổỗộớờởỡợụủứừửữựỳỵỷỹ" + TONES
RUSSIAN = "абвгдеёжзийклмнопрстуфхцчшщъыьэюя"
SOUTH_SLAVIC = "абвгдежзијклљмнњопрстуфхцчџш"
HEBREW = "אבגדהוזחטיךכלםמןנסעףפץצקרשת"
ARABIC = "ءآأؤإئابةتثجحخدذرزسشصضطظعغفقكلمنهوىي"
THAI = "".join(map(chr, [*range(0xE01, 0xE3B), *range(0xE40, 0xE4E)]))

LATIN = (
    define_latin_language("en", "", "lingua:english wordfreq:en", "éèáíóñçöüäïëâô"),
    define_latin_language("de", "äöüß", "lingua:german", "éèà"),
    define_latin_language("fr", "àâçèéêëîïôùûœ", "lingua:french wordfreq:fr", "üÿæö"),
    define_latin_language("es", "áéíñóúü", "lingua:spanish wordfreq:es", "ç"),
    define_latin_language("pt", "àáâãçéêíóôõúü", "lingua:portuguese wordfreq:pt"),
    define_latin_language("it", "àèéìòù", "lingua:italian wordfreq:it", "óíú"),
    define_latin_language("nl", "éëïèóö", "lingua:dutch wordfreq:nl", "üáêíç"),
    define_latin_language("pl", "ąćęłńóśźż", "lingua:polish wordfreq:pl", "é"),
    define_latin_language("tr", "çğıöşüâî", "lingua:turkish wordfreq:tr", "û"),
    define_latin_language("vi", VIETNAMESE, "lingua:vietnamese wordfreq:vi"),
    define_latin_language("cs", "áčďéěíňóřšťúůýž", "lingua:czech wordfreq:cs", "öü"),
    define_latin_language("id", "", "wordfreq:id", "é"),
    define_latin_language("sv", "åäöé", "lingua:swedish wordfreq:sv", "üà"),
    define_latin_language("hu", "áéíóöőúüű", "wordfreq:hu"),
    define_latin_language("ro", "ăâîşţ", "wordfreq:ro"),
    define_latin_language("da", "åæøé", "lingua:danish wordfreq:da", "öüä"),
    define_latin_language("fi", "äöå", "lingua:finnish wordfreq:fi", "šžé"),
    define_latin_language("sk", "áäčďéíĺľňóôŕšťúýž", "lingua:slovak wordfreq:sk", "öü"),
    define_latin_language("no", "åæøé", "lingua:bokmal wordfreq:nb", "òôèóöüäà"),
    define_latin_language("hr", "čćđšž", "lingua:croatian wordfreq:sh"),
    define_latin_language("lt", "ąčęėįšųūž", "lingua:lithuanian wordfreq:lt"),
    define_latin_language("sl", "čšž", "lingua:slovene wordfreq:sl", "ćđ"),
    define_latin_language("ca", "àçèéíïòóúü", "lingua:catalan wordfreq:ca", "áñ"),
    define_latin_language("et", "äõöüšž", "lingua:estonian"),
    define_latin_language("lv", "āčēģīķļņšūž", "lingua:latvian wordfreq:lv", "ŗō"),
    define_latin_language("az", "çəğıöşü", "lingua:azerbaijani"),
    define_latin_language("is", "áæðéíóöúýþ", "lingua:icelandic wordfreq:is"),
    define_latin_language("sq", "çë", "lingua:albanian"),
    define_latin_language("eu", "ñ", "lingua:basque", "áéíóúü"),
    define_latin_language("gl", "áéíñóúüï", "tesseract:glg"),
    define_latin_language("af", "éèêëïôû", "lingua:afrikaans", "áíóöî"),
    define_latin_language("cy", "âêîôûŵŷïë", "lingua:welsh", "áéàöòẁẃẅỳ"),
    define_latin_language("ga", "áéíóú", "lingua:irish"),
    define_latin_language("mt", "àċġħż", "tesseract:mlt", "èìòùé"),
    define_latin_language("eo", "ĉĝĥĵŝŭ", "lingua:esperanto"),
    define_latin_language("ku", "çêîşû", "tesseract:kmr"),
    define_latin_language("fo", "áæðíóøúý", "tesseract:fao"),
    define_latin_language("br", "êñùü", "tesseract:bre", "éâô"),
    define_latin_language("gd", "àèìòù", "tesseract:gla", "áéó"),
    define_latin_language("se", "áčđŋšŧž", "cldr:se cldr:se_FI", "äåæöø"),
)

SCRIPTS = (
    Script("latin", 40, 15, LATIN, "ǎǐǒǔǚǜɓɗɛɔɨʉṣṭḍḥṇṛṃ\u0302\u0304\u0306\u0307\u0308\u030a\u030c\u0327\u0328"),
    Script("cyrillic", 8, 14, (
        define_language("ru", RUSSIAN, "lingua:russian wordfreq:ru"),
        define_language("uk", "абвгґдеєжзиіїйклмнопрстуфхцчшщьюя", "lingua:ukrainian wordfreq:uk"),
        define_language("bg", "абвгдежзийклмнопрстуфхцчшщъьюя", "lingua:bulgarian wordfreq:bg", "ѝ"),
        define_language("sr", SOUTH_SLAVIC + "ђћ", "lingua:serbian"),
        define_language("be", "абвгдеёжзійклмнопрстуўфхцчшыьэюя", "lingua:belarusian"),
        define_language("mk", SOUTH_SLAVIC + "ѓѕќ", "lingua:macedonian wordfreq:mk", "ѐѝ"),
        define_language("kk", RUSSIAN + "әғқңөұүһі", "lingua:kazakh"),
        define_language("mn", RUSSIAN + "өү", "lingua:mongolian"),
    ), "ҳҷӣӯҗҙҡҫӑӗӳӕӏ"),
    Script("greek", 4, 12, (define_language("el", "αβγδεζηθικλμνξοπρςστυφχψωάέήίόύώϊϋΐ", "lingua:greek", "ΰ"),)),
    Script("hebrew", 4, 13, (
        define_language("he", HEBREW, "lingua:hebrew wordfreq:he"),
        define_language("he-visual", HEBREW, "lingua:hebrew wordfreq:he"),
        define_language("yi", HEBREW + "װױײ", "tesseract:yid"),
    )),
    Script("arabic", 4, 14, (
        define_language("ar", ARABIC, "lingua:arabic wordfreq:ar"),
        define_language("fa", ARABIC + "پچژکگی", "lingua:persian wordfreq:fa", "ۀ"),
        define_language("ur", ARABIC + "ٹپچڈڑژکگںھہیے", "lingua:urdu wordfreq:ur", "ۂۃۓ"),
        define_language("ps", ARABIC + "ټپځڅچډړږژښکګگڼیۍې", "tesseract:pus"),
    ), "ڕڵۆێەڤۇۈۋڭ"),
    Script("thai", 4, 13, (define_language("th", THAI, "thai:tnc_freq.txt"),)),
    Script("cjk", 4, 16, (
        define_language("zh-Hans", "", "wordfreq:zh"),
        define_language("zh-Hant", "", "traditional:s2tw traditional:s2twp traditional:s2hk"),
        define_language("ja", "", "wordfreq:ja"),
        define_language("ko", "", "wordfreq:ko"),
    )),
)  # fmt: skip

*ALPHABETS, CJK = SCRIPTS

# Romanian is written with commas or cedillas, whichever the charset has, so neither may be evidence for a charset.
LETTER_EQUIVALENTS = str.maketrans("șț", "şţ")

# The single-byte charsets that text is commonly written in or misread as, by their Python names.
CODE_PAGES = (
    *(f"cp{number}" for number in (*range(1250, 1259), 874, 866, 437, 850)),
    *(f"iso8859_{part}" for part in (1, 2, 3, 4, 5, 6, 7, 8, 10, 13, 14, 15, 16)),
    *("koi8_r", "koi8_u", "mac_roman", "mac_cyrillic"),
)
DOUBLE_BYTE = ("gbk", "big5hkscs", "cp932", "euc_jp", "cp949")
CODE_PAGE_CHARACTERS = frozenset("".join(bytes(range(256)).decode(page, "ignore") for page in CODE_PAGES))
