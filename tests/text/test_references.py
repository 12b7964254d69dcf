"""The text metrics equal their reference implementations on seeded random text."""

import random
import re
import string
from collections import Counter

import jiwer
import numpy as np
import polars as pl
import pytest
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF

from evalreport import Batch, Model, Prediction, Task, Units
from evalreport.kinds.text import tokens
from evalreport.kinds.text.metrics import answers, error_rates, rouge, translation
from evalreport.kinds.text.scripts import survey

ENGLISH = [
    "the",
    "a",
    "An",
    "cat",
    "Cat",
    "sat",
    "on",
    "mat",
    "it's",
    "well-known",
    "U.S.",
    "1,450",
    "3.14",
    "9-5",
    "7",
]
MARKS = [*string.punctuation, "...", ".,", "&amp;", "&amp;lt;", "&quot;", "<skipped>", "-\n", "“", "—", "€"]
FOREIGN = ["schön", "ΟΔΟΣ", "кот", "İstanbul", "猫が", "中文。", "ｆ１", "𠀀", "٣", "한국어", "😀", "ไทย"]
GAPS = [" "] * 12 + ["", "", "", "  ", "\t", "\n", "\xa0", "\x1c", "\u3000"]


def corpus(seed, words, size=120, most_references=3):
    """Replies, and lists of references, which are all variations of one text."""
    chance = random.Random(seed)

    def piece():
        return chance.choice(words) + chance.choice(GAPS)

    def varied(pieces):
        return "".join(chance.choice([one] * 7 + ["", piece(), one + piece()]) for one in pieces)

    texts = [[piece() for _ in range(chance.choice([0, 1, 2, 3, 8, 20]))] for _ in range(size)]
    return [*map(varied, texts)], [[varied(one) for _ in range(chance.randint(1, most_references))] for one in texts]


def units_of(replies, references, **details):
    task = Task(dataset="d", kind="text", rows=len(replies), models=(Model(name="m"),), details=details)
    predictions = {"m": Prediction(values=pl.Series(replies, dtype=pl.String))}
    return Units(Batch(task, range(len(replies)), predictions, target=pl.Series(references)), task.models[0])


def pooled(metric, units):
    return float(metric.compute(**{name: np.sum(one, 0) for name, one in metric.per_unit(units).items()}))


def streams(references):
    return [[own[nth] if nth < len(own) else None for own in references] for nth in range(max(map(len, references)))]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(tokens, "_TOKENS_IN_A_BLOCK", 2000)
    monkeypatch.setattr(tokens, "_BYTES_SPLIT_AT_ONCE", 2000)


@pytest.mark.parametrize("tokenize", ["13a", "intl", "zh", "char", "none"])
@pytest.mark.parametrize(("lowercase", "most_references"), [(False, 1), (True, 4)])
def test_bleu(tokenize, lowercase, most_references):
    replies, references = corpus(1, ENGLISH * 2 + MARKS + FOREIGN, most_references=most_references)
    metric, units = translation.Bleu(tokenize=tokenize, lowercase=lowercase), units_of(replies, references)
    whole = BLEU(lowercase, True, tokenize).corpus_score(replies, streams(references))
    assert pooled(metric, units) == pytest.approx(whole.score, rel=1e-12)
    single = BLEU(lowercase, True, tokenize, effective_order=True)
    assert metric.of_each(units) == pytest.approx(
        [one.score for one in map(single.sentence_score, replies, references)]
    )


@pytest.mark.parametrize("reply", ["", "x y z w", "a b", "a x b y", "a b x c d", "a b c d e f"])
def test_bleu_smooths_orders_without_matches(reply):
    expected = BLEU().corpus_score([reply], [["a b c d e"]]).score
    assert pooled(translation.Bleu(), units_of([reply], [["a b c d e"]])) == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"word_order": 2}, {"char_order": 12, "beta": 1, "lowercase": True}])
@pytest.mark.parametrize("words", [ENGLISH * 2 + MARKS + FOREIGN, [chr(0x4E00 + code) for code in range(3000)]])
def test_chrf(options, words):
    replies, references = corpus(2, words)
    expected = CHRF(**options).corpus_score(replies, streams(references)).score
    assert pooled(translation.Chrf(**options), units_of(replies, references)) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("metric", [rouge.Rouge1(), rouge.Rouge2(), rouge.RougeL()])
def test_rouge(metric):
    replies, references = corpus(3, ENGLISH * 2 + MARKS)
    scorer = RougeScorer([name := metric.synonyms[0]])
    expected = [scores[name].fmeasure for scores in map(scorer.score_multi, references, replies)]
    assert metric.of_each(units_of(replies, references)) == pytest.approx(expected)


def test_rouge_keeps_other_scripts():
    units = units_of(
        ["кот спит", "schün", "猫在睡觉", "नमस्ते दोस्त"], [["Кот спит."], ["schön"], ["狗在睡觉"], ["नमस्ते जी"]]
    )
    assert rouge.Rouge1().of_each(units) == pytest.approx([1, 0, 0.75, 0.5])


def test_error_rates():
    replies, references = corpus(4, ENGLISH * 2 + MARKS + FOREIGN, most_references=1)
    units, wanted = units_of(replies, references), streams(references)[0]
    assert pooled(error_rates.WordErrorRate(), units) == pytest.approx(jiwer.wer(wanted, replies), rel=1e-12)
    assert pooled(error_rates.CharacterErrorRate(), units) == pytest.approx(jiwer.cer(wanted, replies), rel=1e-12)
    bare = jiwer.Compose([jiwer.ToLowerCase(), jiwer.RemovePunctuation()])
    wanted, replies = ([" ".join(text.split()) for text in bare(texts)] for texts in (wanted, replies))
    assert pooled(error_rates.WordErrorRate(normalize=True), units) == pytest.approx(jiwer.wer(wanted, replies))
    assert pooled(error_rates.CharacterErrorRate(normalize=True), units) == pytest.approx(jiwer.cer(wanted, replies))


def test_an_error_rate_takes_the_reference_with_the_fewest_edits():
    units = units_of(["a b c", "x"], [["q r s t", "a b", "a b c d"], ["x y"]])
    assert pooled(error_rates.WordErrorRate(), units) == pytest.approx(2 / 6)


def squad_words(text):
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(a|an|the)\b", " ", bare).split()


def test_squad():
    replies, references = corpus(5, ENGLISH * 3 + MARKS + FOREIGN, size=400)
    exact, f1 = [], []
    for reply, own in zip(map(squad_words, replies), references, strict=True):
        wanted = [words for words in map(squad_words, own) if words] or [[]]
        exact.append(reply in wanted)
        shared = [(Counter(reply) & Counter(one)).total() for one in wanted]
        f1.append(max(2 * n / len(reply + one) if reply + one else 1 for n, one in zip(shared, wanted, strict=True)))
    assert answers.ExactMatch().of_each(units_of(replies, references)).tolist() == exact
    assert answers.TokenF1().of_each(units_of(replies, references)) == pytest.approx(f1)


def test_no_answer_matches_nothing():
    assert answers.ExactMatch().of_each(units_of([None, ""], [["A"], [""]])).tolist() == [0, 1]


def test_numeric_match():
    same = {
        "1,450": "$1450.00",
        "1450": " 1450. ",
        "-3": "−$3",
        "0.5": "1/2",
        "50": "**50%**",
        "1e3": "1,000",
        ".5": "0.50",
    }
    other = {
        "15": "1.5",
        "5": "-5",
        "12": "1,2",
        "7": "7 or 8",
        "0": "",
        "1": None,
        str(2**53): str(2**53 + 1),
        "2": "2/0",
    }
    units = units_of([*same.values(), *other.values(), "x"], [[one] for one in (*same, *other, "x")])
    expected = [1] * len(same) + [0] * len(other) + [np.nan]
    np.testing.assert_array_equal(answers.NumericMatch().of_each(units), expected)
    near = units_of(["1.1", "1.11", "105"], [["1"], ["1"], ["7", "100"]])
    assert answers.NumericMatch(tolerance=0.1).of_each(near).tolist() == [1, 0, 0]
    assert answers.NumericMatch(tolerance=0.05, relative=True).of_each(near).tolist() == [0, 0, 1]


CHINESE, JAPANESE, SENTENCE = (
    "今天的天气非常好，我们去公园散步。",
    "今日は天気がとても良いので、公園を散歩します。",
    "It is fine today.",
)


@pytest.mark.parametrize(
    ("references", "bleu", "wer"),
    [
        ([SENTENCE, "The capital is 北京."] * 5 + ["北京"], "13a", "space"),
        ([CHINESE, "iPhone 15"] * 5, "zh", "mixed"),
        (["北京", "上海"], "zh", "mixed"),
        (["今天 的 天气 非常 好"], "zh", "space"),
        ([JAPANESE], "char", "mixed"),
        (["วันนี้อากาศดีมาก เราไปเดินเล่นกัน"], "char", "mixed"),
        ([SENTENCE] * 20 + [JAPANESE], "mixed", "mixed"),
        (["오늘은 날씨가 아주 좋습니다"], "13a", "space"),
    ],
)
def test_the_script_chooses_the_tokenizer(references, bleu, wer):
    task = units_of([""], [[""]], **survey([pl.Series(references)])).task
    assert translation.Bleu().conventions(task)["tok"] == bleu
    assert error_rates.WordErrorRate().conventions(task)["tok"] == wer


def test_unspaced_answers_are_compared_by_character():
    units = units_of(["北京。", "北京市"], [["北京"], ["北京"]], script="chinese", segmented=False)
    assert answers.ExactMatch().of_each(units).tolist() == [1, 0]
    assert answers.TokenF1().of_each(units) == pytest.approx([1, 0.8])
    assert pooled(error_rates.WordErrorRate(normalize=True), units) == 0.25
