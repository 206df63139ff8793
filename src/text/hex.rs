//! Hexadecimal formatting of bytes.

/// Formats `bytes` as lower-case hexadecimal pairs separated by spaces: `c2 a0`.
pub fn to_hex(bytes: &[u8]) -> String {
    static DIGITS: [[u8; 3]; 256] = {
        let (mut digits, mut byte) = ([[b' '; 3]; 256], 0);
        while byte < 256 {
            (digits[byte][0], digits[byte][1]) = (b"0123456789abcdef"[byte >> 4], b"0123456789abcdef"[byte & 15]);
            byte += 1;
        }
        digits
    };
    let mut text = bytes.iter().map(|&byte| DIGITS[usize::from(byte)]).collect::<Vec<_>>().into_flattened();
    text.pop();
    String::from_utf8(text).unwrap_or_default()
}
