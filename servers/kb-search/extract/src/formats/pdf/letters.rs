//! The characters that a reader sees, where a font reports their look-alikes.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::compose;

/// Fonts often map a glyph to a ligature, or to the radical that looks like the character.
pub fn plain_letters(text: &str) -> String {
    // Unicode's normal forms leave out the radicals of simplified characters.
    const RADICALS: &str = "⺟⺠⻁⻄⻅⻆⻉⻋⻑⻒⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻪⻫⻬⻭⻮⻯⻰⻱⻲⻳";
    const CHARACTERS: &str = "母民虎西见角贝车長镸长门青韦页风飞食马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀龟";
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\u{2e80}'..='\u{2eff}' => {
                let twin = RADICALS.chars().zip(CHARACTERS.chars()).find(|(radical, _)| *radical == character);
                plain.push(twin.map_or(character, |(_, twin)| twin));
            }
            '\u{2f00}'..='\u{2fdf}' | '\u{f900}'..='\u{fb06}' => plain.extend([character].into_iter().nfkc()),
            _ => match plain.chars().next_back().and_then(|last| accented(last, character)) {
                Some(letter) => {
                    plain.pop();
                    plain.push(letter);
                }
                None => plain.push(character),
            },
        }
    }
    plain
}

/// TeX draws an accent and then its letter, as in `M¨obius` and `na¨ıve`.
fn accented(accent: char, letter: char) -> Option<char> {
    let letter = if letter == 'ı' { 'i' } else { letter };
    let mark = match accent {
        // Before a consonant, this is someone's apostrophe.
        '´' if "aeiouAEIOU".contains(letter) => '\u{301}',
        'ˆ' => '\u{302}',
        '˜' => '\u{303}',
        '¨' => '\u{308}',
        '˚' => '\u{30a}',
        'ˇ' => '\u{30c}',
        '¸' => '\u{327}',
        _ => return None,
    };
    compose(letter, mark)
}
