//! The legacy charsets of each group of languages. The costs are estimated from their shares of the web.

use crate::charset::Charset::{self, *};

/// The common charsets of a language, each with its cost in bits.
pub(super) type CharsetPriors = &'static [(Charset, i16)];

pub(super) const WESTERN: CharsetPriors =
    &[(Windows1252, 0), (Iso8859_15, 4), (Macintosh, 7), (Ibm850, 9), (Ibm437, 10)];
pub(super) const NORDIC: CharsetPriors =
    &[(Windows1252, 0), (Iso8859_15, 4), (Macintosh, 7), (Iso8859_10, 8), (Ibm850, 9), (Ibm437, 10)];
pub(super) const CELTIC: CharsetPriors =
    &[(Windows1252, 0), (Iso8859_15, 4), (Iso8859_14, 5), (Macintosh, 7), (Ibm850, 9), (Ibm437, 10)];
pub(super) const SAMI: CharsetPriors = &[(Iso8859_10, 1), (Windows1252, 2), (Iso8859_4, 3)];
pub(super) const CENTRAL: CharsetPriors =
    &[(Windows1250, 1), (Iso8859_2, 1), (Iso8859_16, 8), (Iso8859_13, 10), (Ibm852, 9), (MacCentralEurope, 11)];
pub(super) const ROMANIAN: CharsetPriors =
    &[(Windows1250, 1), (Iso8859_2, 1), (Windows1252, 3), (Iso8859_16, 4), (Ibm852, 9), (MacCentralEurope, 11)];
pub(super) const BALTIC: CharsetPriors =
    &[(Windows1257, 0), (Iso8859_13, 3), (Iso8859_4, 4), (Iso8859_10, 7), (Ibm775, 9)];
pub(super) const ESTONIAN: CharsetPriors =
    &[(Windows1252, 1), (Windows1257, 2), (Iso8859_15, 3), (Iso8859_13, 4), (Iso8859_4, 5)];
pub(super) const TURKISH: CharsetPriors = &[(Windows1254, 0), (Iso8859_3, 8), (Ibm857, 9), (MacTurkish, 11)];
pub(super) const SOUTHERN: CharsetPriors = &[(Iso8859_3, 1), (Windows1252, 2)];
pub(super) const VIETNAMESE: CharsetPriors = &[(Windows1258, 1), (Windows1252, 2)];
pub(super) const RUSSIAN: CharsetPriors =
    &[(Windows1251, 0), (Koi8R, 3), (Ibm866, 6), (Iso8859_5, 6), (Koi8U, 7), (MacCyrillic, 8)];
pub(super) const UKRAINIAN: CharsetPriors =
    &[(Windows1251, 0), (Koi8U, 3), (Iso8859_5, 7), (Ibm866, 7), (MacCyrillic, 8)];
pub(super) const CYRILLIC: CharsetPriors =
    &[(Windows1251, 0), (Iso8859_5, 5), (Koi8R, 7), (Koi8U, 8), (Ibm866, 8), (MacCyrillic, 8)];
pub(super) const GREEK: CharsetPriors = &[(Iso8859_7, 1), (Windows1253, 1), (Ibm737, 9), (MacGreek, 11)];
pub(super) const HEBREW: CharsetPriors = &[(Windows1255, 0), (Iso8859_8I, 3), (Iso8859_8, 4), (Ibm862, 9)];
pub(super) const VISUAL_HEBREW: CharsetPriors = &[(Iso8859_8, 0), (Windows1255, 2), (Ibm862, 7)];
pub(super) const ARABIC: CharsetPriors = &[(Windows1256, 0), (Iso8859_6, 5)];
pub(super) const THAI: CharsetPriors = &[(Windows874, 0)];
pub(super) const SIMPLIFIED: CharsetPriors = &[(Gbk, 0), (Gb18030, 4)];
pub(super) const TRADITIONAL: CharsetPriors = &[(Big5, 0), (Gbk, 4), (Gb18030, 7)];
pub(super) const JAPANESE: CharsetPriors = &[(ShiftJis, 1), (EucJp, 2), (Iso2022Jp, 6)];
pub(super) const KOREAN: CharsetPriors = &[(EucKr, 0)];
