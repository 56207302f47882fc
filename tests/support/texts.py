"""Seeded texts in many scripts, for testing tokenizers."""

import random
import unicodedata

PHRASES = [
    "Hello, World! It's 3.14, isn't it? $5 + 2^3 = ~13 <ok> `a|b`",
    "Gospić, İstanbul, Ærøskøbing, STRASSE straße ǅ ﬁn Ａｂｃ",
    "Tiếng Việt có nhiều dấu; e\u0301 a\u0323\u0302 \u0301",
    "ΟΔΟΣ οδός Ἀθῆναι. Съешь ещё этих булок, Ўзбек",
    "שָׁלוֹם עולם؟ السَّلامُ عَلَيْكُم، ۱۲۳",
    "नमस्ते दुनिया। বাংলা தமிழ் สวัสดีครับ ལྷ་ས",
    "你好，世界。東京タワーへ、がぎぐ 𠀀 豈 한국어 문장",
    "Հայերեն ქართული አማርኛ ᏣᎳᎩ 👍🏽 👩\u200d💻 ©®™ … «» — ¿¡",
    "[CLS] [SEP][MASK]x [mask] [UNK [PAD] ##ing",
    "a\uf059b \ufffd \x07 soft\xadhyphen \ufeff \t\r\n\x0b\x0c\x85\xa0\u2028\u3000",
    "x" * 100 + " " + "y" * 101 + " unaffable antidisestablishmentarianism",
]


def is_settled(character):
    """`tokenizers` has older tables of Unicode than utf8proc, so newer characters may differ."""
    old = unicodedata.ucd_3_2_0.category(character)
    return old not in ("Cn", "Cs") and old == unicodedata.category(character)


SETTLED = list(filter(is_settled, map(chr, range(1, 0xE000))))
WORDS = " ".join(PHRASES).split(" ")


def random_text(chance):
    def part():
        if chance.random() < 0.7:
            return chance.choice([str, str, str.upper, str.lower])(chance.choice(WORDS))
        start = int(chance.random() ** 3 * len(SETTLED))
        return "".join(chance.choices(SETTLED[start : start + 40], k=chance.randint(1, 4)))

    return "".join(part() + chance.choice(["", " ", " "]) for _ in range(chance.randint(1, 5)))


def texts(count):
    chance = random.Random(count)
    return ["", " ", *PHRASES, *(random_text(chance) for _ in range(count))]
