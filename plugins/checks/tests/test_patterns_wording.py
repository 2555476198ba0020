"""A personal number is found however it is introduced. Every example is invented."""

import random
from collections import Counter

import phonenumbers
import pytest

from agentintentframe_checks._patterns import PII_CLASSES, find_patterns
from agentintentframe_checks._patterns.vocabulary import VOCABULARY


def found(text):
    return [(hit.kind, text[hit.start : hit.end]) for hit in find_patterns(text, PII_CLASSES)]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("credit_card", "5555 5555 5555 4444"),
        ("credit_card", "3782-822463-10005"),
        ("ssn", "536-22-8745"),
        ("ssn", "536 22 8745"),
    ],
)
@pytest.mark.parametrize(
    "sentence",
    ["Order no. {}", "Details: {}", "Phone {}", "REF-{}", "订单{}", "Total {} $20", "{} (order)"],
)
def test_no_label_hides_a_card_or_an_ssn_in_its_own_grouping(sentence, kind, value):
    assert found(sentence.format(value)) == [(kind, value)]


@pytest.mark.parametrize(
    ("kind", "sentence", "value"),
    [
        ("ssn", "{} [SSN]", "536228745"),
        ("ssn", "{} is her social security number.", "536228745"),
        ("ssn", "The SSN for this case is {}.", "536228745"),
        ("ssn", "Numéro de sécurité sociale : {}", "1 84 12 76 451 089 46"),
        ("credit_card", "Payment reference {}", "5555555555554444"),
        ("credit_card", "Use {} 0829", "5555 5555 5555 4444"),
        ("credit_card", "In 2026 {} was used.", "5555 5555 5555 4444"),
        ("credit_card", "Room 1234 {}", "5555-5555-5555-4444"),
        ("ssn", "Soc. Sec. No. {}", "536228745"),
        ("phone", "Tel. No. {}", "91234567"),
        ("phone", "WhatsApp {}", "9876543210"),
        ("phone", "El número es {}.", "612345678"),
        ("phone", "Số của cô ấy là {}.", "0912345678"),
        ("phone", "Ticket {}", "415-555-0142"),
        ("phone", "Order {}", "020 7946 0958"),
        ("phone", "Ada's number is {}.", "4155550142"),
        ("phone", "Call Ada {}", "4155550142"),
        ("phone", "Phone number for the order: {}", "4155550142"),
        ("phone", "{} is his mobile.", "4155550142"),
        ("phone", "Ada\n{} office\n", "555 0142"),
        ("phone", "📞 {}", "4155550142"),
        ("phone", "Ada Ruiz, {}, Vigo", "655 010 203"),
        ("phone", "Le numéro est {}.", "0639980102"),
        ("phone", "NÚMERO DE TELÉFONO: {}", "655010203"),
        ("phone", "El numero de Ana es {}", "655010203"),
        ("phone", "Bitte unter {} anrufen.", "3090182012"),
        ("phone", "Festnetznummer {}", "9018201"),
        ("phone", "Zadzwońcie pod numer {}.", "512010203"),
        ("phone", "Перезвоните Олегу на {}.", "9120102030"),
        ("phone", "王先生{}", "13700137000"),
        ("phone", "他的号码是{}。", "一三七〇〇一三七〇〇八"),
        ("phone", "{}にお電話を。", "0301020304"),
        ("phone", "{} पर संपर्क करें।", "9801020304"),
        ("phone", "والهاتف {}", "22010203"),
        ("email", "Write to {}.", "ada @ example.org"),
        ("email", "Try {}.", "ada.l@ example.org"),
    ],
)
def test_the_words_around_a_value_say_what_it_is(kind, sentence, value):
    assert found(sentence.format(value)) == [(kind, value)]


@pytest.mark.parametrize(
    "region", ["FR", "ES", "DE", "BR", "IT", "NL", "RU", "CN", "JP", "KR", "IN", "EG", "TR", "PL"]
)
def test_a_mobile_number_in_its_national_grouping_needs_no_label(region):
    number = phonenumbers.example_number_for_type(region, phonenumbers.PhoneNumberType.MOBILE)
    written = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
    assert found(f"Ada, {written}.") == [("phone", written)]


@pytest.mark.parametrize("value", ["415-555-0142", "536-22-8745", "5555 5555 5555 4444"])
def test_a_line_break_anywhere_after_the_first_group_hides_nothing(value):
    for cut in range(5, len(value)):
        wrapped = f"{value[:cut]}\n{value[cut:]}"
        assert wrapped in [text for _, text in found(f"It is {wrapped} now")]


@pytest.mark.parametrize(
    "sentence",
    [
        "Her seat number is {}.",
        "The order's number is {}.",
        "Mon numéro de commande est {}.",
        "Ihre Kundennummer lautet {}.",
        "Ваш номер заказа {}.",
        "如有问题请联系我们。订单的号码是{}。",
        "결제 번호는 {}입니다.",
        "手机销量为{}台。",
        "رقم الطلب {}",
        "We have {} mobile users.",
        "{} is the mobile total.",
        "{} Phone: none",
    ],
)
def test_random_ids_and_counts_are_left_alone(sentence):
    draw = random.Random(1).randrange
    numbers = [draw(10 ** (size - 1), 10**size) for size in range(7, 12) for _ in range(20)]
    assert [number for number in numbers if found(sentence.format(number))] == []


@pytest.mark.parametrize(
    "text",
    [
        "It rose from 655 010 203 to 699 010 203.",
        "Ana, 655 010 203 zł",
        "Total\n655 010 203",
        "The draw was 03 14 22 37 48.",
        "Contact Ada Lovelace, Seattle, WA 98101-1234",
        "Your number is 1804601133. See line 1234-1250.",
        "Due 2027-03-09\n12 are left.",
        "二〇二六-二〇二七年度",
        "She works @ example.com. Find us @ example.com. Follow @ada.io",
        "y = x @ params.wq",
    ],
)
def test_what_only_resembles_personal_data_is_left_alone(text):
    assert found(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "contacts: 91234567",
        "El número de factura es 612345678.",
        "El número es 123456789.",
        "Check your phone. No charge for 91234567.",
        "Parcel 7012 5555 5555 5555 4444",
    ],
)
def test_a_count_or_an_id_near_a_cue_is_left_alone(text):
    assert found(text) == []


def test_no_word_has_two_roles():
    uses = Counter(word for words in VOCABULARY.values() for word in words.split())
    assert [word for word, count in uses.items() if count > 1] == []
