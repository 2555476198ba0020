"""What each class finds, and what it leaves alone. Every example is invented."""

import phonenumbers
import pytest

from agentintentframe import ConfigError
from agentintentframe_checks._patterns import (
    PATTERN_CLASSES,
    PII_CLASSES,
    PatternHit,
    find_patterns,
)


def assert_finds(kind, marked, classes=PII_CLASSES):
    """The hits are exactly the parts between « and »."""
    text = marked.replace("«", "").replace("»", "")
    expected = [(kind, part.partition("»")[0]) for part in marked.split("«")[1:]]
    assert [
        (hit.kind, text[hit.start : hit.end]) for hit in find_patterns(text, classes)
    ] == expected


def test_ordinary_figures_are_not_personal_data_and_a_real_hit_reports_its_class_and_position():
    figures = (
        "On 2027-03-09 at 14:05 (epoch 1804601133), order 7731905528 moved to version 10.4.1209. "
        "It took 4000-6000 ms and cost $1,204,880.15. The card 4111 1111 1111 1112 is made up. "
    )
    assert find_patterns(figures, PATTERN_CLASSES) == []
    start = len(figures) + len("Ask ")
    assert find_patterns(figures + "Ask ada@example.org, 415-555-0142.", PII_CLASSES) == [
        PatternHit("email", start, start + 15),
        PatternHit("phone", start + 17, start + 29),
    ]


def test_only_the_classes_asked_for_are_reported_in_order_of_position():
    text = "10.0.0.7 219-09-9999 https://example.org 4111111111111111 a@example.org (415) 555-0142"
    kinds = [hit.kind for hit in find_patterns(text, PATTERN_CLASSES)]
    assert kinds == ["ipv4", "ssn", "url", "credit_card", "email", "phone"]
    for kind in kinds:
        assert [hit.kind for hit in find_patterns(text, {kind})] == [kind]
    assert find_patterns(text, []) == []


@pytest.mark.parametrize("classes", [["email", "emial"], "email"])
def test_an_unknown_class_raises_and_lists_the_known_ones(classes):
    with pytest.raises(ConfigError, match=r"'em(ia|ai)l'.*credit_card"):
        find_patterns("", classes)


@pytest.mark.parametrize(
    "marked",
    [
        "Write to «ada.l+news@mail.example.co.uk».",
        "<«o'neil@example.ie»>, '«b@example.com»';«c_d@163.com»",
        "[«ada@example.org»](mailto:«ada@example.org»?subject=hi)",
        "«ADA@EXAMPLE.PHOTOGRAPHY»",
        "«ada@example.org»:hunter2",
        "«ada@example.org»...and then",
        "«ada@example.org»—or not",
        "«josé.núñez@correo.españa.es» «иван@пример.рф» «用户@例子.广告» «अजय@डाटा.भारत»",
        "«ada@xn--e1afmkfd.xn--p1ai»",
        '«"ada lovelace"@example.org» «ada@[192.0.2.1]»',
        "请联系«ada@example.org»获取帮助。谢谢",
        "**«ada@example.org»** _«ada@example.org»_ `«ada@example.org»`",
        "«ada**@**example.org»",
        "«ada\\_l\\@example\\.org»",
        '"Hi,\\n«ada\\u0040example.or\\u0067»\\n"',
        "«ada\uff20example\uff0eorg»",
        "«a\u200bda\u200d@\u2060exam\u00adple.o\ufeffrg»",
        "«ada&#64;example.org» ?to=«ada%40example.org»",
        "«ada [at] example [dot] org» or «ada(at)example.org»",
        "«ada[@]example[.]org» or «ada{at}example{dot}org»",
        "«ada@\nexample.org» «ada@example.\u043erg»",
        "\ud800 «ada@example.org» \udfff",
    ],
)
def test_emails_are_found(marked):
    assert_finds("email", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "Try «415-555-0142», «(415) 555-0142» or «415.555.0142».",
        "«415-555-0142» «415-555-0143»/«415-555-0144»",
        "«1-800-555-0199» («415-555-0142») «(415)555-0142»x12",
        "Ada is on «415 555 0142» today.",
        "Room 12 «415-555-0142»",
        "2027-03-09 «415-555-0142»",
        "Ada\u2014«415-555-0142»\u2014knows",
        "Questions about your order? «415-555-0142»",
        "Open a ticket at «415-555-0142»",
        "7,Ada,«415-555-0142»,12",
        "«+44 20 7946 0958» 24 hours a day",
        "«+44 (0)20 7946 0958», «(+33) 1 99 00 12 34», «0049 30 901820»",
        "«+447700900123» «+15555550123» «+1.4155550142»",
        "«011 44 20 7946 0958»",
        "tel:«+1-415-555-0142»",
        "Phone: «555 0142»",
        "Call «415 - 555 - 0142». Registrant phone: «+44.2079460958»",
        "**Mobile number:**\n«4155550142»",
        '{"phoneNumber": "«4155550142»", "home_phone": "«555-0142»"}',
        "Tel. «030/901820» / «030/901821»",
        "You can reach Ada at «8123 4567».",
        "«912 345 678» (mobile)",
        "It is «020 7946 0958», «01 99 00 12 34» or «(02) 5550 1234».",
        "请拨«415-555-0142»联系。电话是«13800138000»。",
        "«\uff14\uff11\uff15\uff0d\uff15\uff15\uff15\uff0d\uff10\uff11\uff14\uff12»",
        "«\uff0b44\u00a020\u202f7946\u20090958»",
        "«415\u2011555\u20130142» «415\u2212555\u22120142»",
        "me\u200b«4\u200b15-5\u200c55-01\u206042»",
        "\u2461«415-555-0142»\u00b9",
        '"Ada\\n«415-555-0142»\\n"',
        "«\\u0034\\u00315-555-014\\u0032»",
        "«\\+1 415\\-555\\-0142»",
        "**«415**-555-**0142»** and _«415-555-0142»_ and «415-*555*-0142»",
        "[«415-555-0142»](tel:«4155550142»)",
        "| Name | Phone | Visits |\n|---|---|---|\n| Ada | «4155550142» | 4155550143 |",
        'Sure, here, then:\nmobile,name\n«4155550142»,"L, Ada"\n«4155550143»,Bo',
        "Name\tTel\nAda\t«555-0142»\nBo\t«4155550143»",
        '{"phones": [\n' + '    "«4155550142»",\n' * 12,
        "Phone:\n\u2022 «4155550142»\n\u2022 «4155550143»",
        "Phones:\n" + "- «4155550142»\n" * 12,
        "Ada is on «415-555-\r\n0142», Bo on «+44 20\n> 7946 0958»",
    ],
)
def test_phones_are_found(marked):
    assert_finds("phone", marked)


def example_numbers():
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        for kind in phonenumbers.supported_types_for_region(region):
            yield phonenumbers.example_number_for_type(region, kind)
    for code in sorted(phonenumbers.COUNTRY_CODES_FOR_NON_GEO_REGIONS):
        yield phonenumbers.example_number_for_non_geo_entity(code)


@pytest.mark.parametrize(
    "form",
    [
        "+{code} {spaced}",
        "+{code}-{dashed}",
        "+{code}.{dotted}",
        "+{code}{compact}",
        "(+{code}) {spaced}",
        "+{code} (0){spaced}",
        "+{code} {bracketed}",
        "00{code} {spaced}",
        "00 {code} {spaced}",
        "00{code}{compact}",
    ],
)
def test_every_regions_example_numbers_are_found_with_no_cue(form):
    missed = []
    for number in example_numbers():
        international = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.RFC3966)
        groups = international.split("-")[1:]
        written = form.format(
            code=number.country_code,
            spaced=" ".join(groups),
            dashed="-".join(groups),
            dotted=".".join(groups),
            compact="".join(groups),
            bracketed=f"({groups[0]}) {' '.join(groups[1:])}" if groups[1:] else groups[0],
        )
        # Two stated limits: the form of a decimal, and a service code of under seven digits in all.
        exempt = written.count(".") == 1 or len(f"{number.country_code}{''.join(groups)}") < 7
        hits = find_patterns(f"Try {written} first.", PII_CLASSES)
        if hits != [("phone", 4, 4 + len(written))] and not exempt:
            missed.append(written)
    assert missed == []


@pytest.mark.parametrize(
    "marked",
    [
        "It is «219-09-9999».",
        "Ada, «219 09 9999», applied; so did «219.09.9998».",
        "SSN: «219099999»",
        "Her Social Security number is «219099999».",
        "name,ssn\nAda,«219099999»\nBo,«219099998»",
        "Tax ID: «987-65-4321»",
        "Employee ID: «219-09-9999»",
        "«219\u201309\u20139999»",
        "号码«219-09-9999»是",
        "«\u0662\u0661\u0669-\u0660\u0669-\u0669\u0669\u0669\u0669»",
        "«\u2461\u2460\u2468-\u24ea\u2468-\u2468\u2468\u2468\u2468»",
        "«\\ud835\\udfd019-09-9999»",
    ],
)
def test_social_security_numbers_are_found(marked):
    assert_finds("ssn", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "«4111111111111111», «5555-5555-5555-4444», «3782 822463 10005», «3056 930902 5904»",
        "«4111 1111 1111 1111» 12/29 123",
        "Visa «4111 1111 1111 1111» 1229",
        "«4111 1111 1111 1111» «5555 5555 5555 4444»",
        "1. «4111.1111.1111.1111»",
        "* «4111111111111111»\n- «4222222222222»",
        "«4111 - 1111 - 1111 - 1111»",
        "«6200 0000 0000 0000 000»",
        "7,«4111111111111111»,12",
        "order,card\n4111111111111111,«5555555555554444»",
        "| Order |\n|---|\n| «4111 1111 1111 1111» |",
        "[«4111111111111111», «5555555555554444», 4111111111111112]",
        "Cards: 4111111111111112, 4111111111111113, «4111111111111111»",
        '{"number": «4111111111111111»}',
        "CARD_NUMBER = «4111111111111111»",
        "Card no. «990000000002»",
        "The card is «4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1».",
        "We charged the order to «4111 1111 1111 1111».",
        "卡号«4111111111111111»已",
        "«4111\u00a01111\u200b1111**1111»**",
    ],
)
def test_cards_are_found(marked):
    assert_finds("credit_card", marked)


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-09, 09/03/2027, 9.3.2027, 20270309, 2027-03-09T14:05:33.120+05:30, 2019-2027",
        "Call on 2027-03-09 at 14:05, or call at 1400-1600. Phone: 09.03.2027 14:05",
        "Tue, 09 Mar 2027 14:05:33 +0100 1804601133",
        "1804601133 1804601133007 1804601133007001",
        "The card was charged at 1804601133006.",
        "Order 4111111111111111, invoice #415-555-0142, ticket no. 219099999",
        "INV-415-555-0142 ORD-4111111111111111 txn_4111111111111111 112-4155550-1420001",
        "41111111-1111-1111-8111-411111111117 a4111111111111111f 0x4111111111111111",
        "ISBN 978-0-306-40615-7, 0-306-40615-2, 9780306406157",
        "DE89 3704 0044 0532 0130 00, GB29 NWBK 4111 1111 1111 1111, NL91 ABNA 0417 1643 00",
        "v10.0.19045.3803, 120.0.6099.109, 5.15.0-1051-azure",
        "4000-6000, 100000-200000, 169 - 26, 900 - 250 - 1200 = -550",
        "+1234567, -4155550142, +2500000, +15000000000, +0530, +12.5%, 7 + 4930901820",
        "1,234,567.89, 1.234.567,89, 1 234 567 890, $415 555 0142, +49 500 000 EUR",
        "3.141592653589793, 0.4111111111111111, 4111111111111111.5",
        "+40.712776, -74.005974 and +33.868820 151.209296",
        "Sizes: 256 512 1024",
        "[415 555 0142]",
        "317 842 9163\n218 733 4471\n612 348 7719",
        "2024 2025 2026 2027, 01 02 03 04 05, 4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1",
        "1234 4111 1111 1111 1111 5678",
        "| 415 | 555 | 0142 |",
        "The call took 1500000 ns. Mobile users: 1 200 000. The call returned 84120937.",
        "Mobile: 1250000 users",
        "J. Things 41 (12) 1234-1256",
        "02134-1234, 000-12-3456, 219-00-9999, 219099999",
        "4111 1111 1111 1112, 0000 0000 0000 0000, **** **** **** 1111",
        "MODULUS = 4111111111111111; x % 4111111111111111; 4_111_111_111_111_111",
        "41111111*11111111",
        "| State | Order |\n|---|---|\n| paid | 4111111111111111 |",
        "Order ids:\n- 4111111111111111\n- 5555555555554444",
        "[7310945528104417, 4111111111111111, 9028471665300213]",
        "| Desktop | Mobile |\n|---|---|\n| 3400000 | 1250000 |",
        "4111\n1111\n1111\n1111",
        "<td>415</td><td>555</td><td>0142</td>",
        "Mobile 2023 2024 2025. Call 0900-1700. The population reached 1.425.775.850.",
        "So 458 - 621 - 8877 is low, as are 386 - 39 - 4895 and 1172 +3552 -4786",
        "Net change +4530191060, or +33.558643612",
        "NL35 QFRX 0814 1412 91",
        "5.2E+447700900 12, 1.319 590 8951, doi:10.1016/0020-0190(88)90066, astro-ph/0012333",
        '"message": "2027-03-09 06:16:19 20969 started"',
        '"import x\\n@pytest.mark.slow"\n+@app.route("/")',
        "a@b, a@b.T, x@self.weight, q@k.transpose(1, 2), x@layer.weight",
        "pkg@1.2.3, @scope/pkg@2.0.0-beta.rc, react@18.x, actions/checkout@v4.1.1",
        "image@2x.png, getty@tty1.service",
        "git@example.com:team/repo.git, ssh deploy@example.com, scp f me@example.com:/tmp",
        "postgres://app:secret@db.example.com/shop",
        "Follow @ada.lovelace, or meet @ 10.30",
    ],
)
def test_figures_ids_and_code_are_not_personal_data(text):
    assert find_patterns(text, PII_CLASSES) == []


@pytest.mark.parametrize(
    "marked",
    [
        "From «192.0.2.1»:8080, «10.0.0.0»/8 and «1.1.1.1».",
        "«10.0.0.1»-«10.0.0.9»",
        "地址«192\uff0e0\uff0e2\u200b.1»是",
        "v1.2.3.4, version 1.2.3.4, pkg==1.2.3.4, 1.2.3.4-rc1, 1.2.3.4.5, 256.1.1.1",
    ],
)
def test_addresses_are_ipv4_and_versions_are_not(marked):
    assert_finds("ipv4", marked, ["ipv4"])


@pytest.mark.parametrize(
    "marked",
    [
        "See «https://example.org/a?b=1#c». Or «www.example.org», or «HTTP://[::1]:80/».",
        "[one](«https://example.org/Ada_(name)»),[two](«ftp://example.org»)",
        '"«https:\\/\\/example.org\\/a»"',
        "«ht\u200btps://example.org»",
        "Use https:// links in setup.py on example.org",
    ],
)
def test_urls_are_found_by_scheme_or_www(marked):
    assert_finds("url", marked, ["url"])


def test_the_prefilter_lets_no_kind_of_digit_past():
    from agentintentframe_checks._patterns.prefilter import may_hold_pii

    digits = filter(str.isdigit, map(chr, range(128, 0x110000)))
    assert [digit for digit in digits if not may_hold_pii(f"Call {digit}.")] == []
