import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.mail.budget import Budget
from spamd.mail.markup import PREHEADER_CHARS, Page

FILLER = "harmless " * 50


def read(markup):
    page = Page(markup, Budget())
    return page.shown(), page.whole


def shown(markup):
    seen, whole = read(markup.replace("X", FILLER) + "<p>offer")
    assert whole.text.count("harmless") == 50
    assert "offer" in seen.text
    return "harmless" in seen.text


@pytest.mark.parametrize(
    "markup",
    [
        '<div style="display:none">X</div>',
        "<DIV STYLE='color: red; DISPLAY : /* */ None !important'><div>a</div><b>X</b></DIV>",
        "<p hidden>X",
        "<span style=visibility:hidden>X</span>",
        '<span style="opacity:0.01">X</span>',
        '<span style="font-size:0">X</span>',
        '<span style="font: 1px/2 serif"><i style="font-size:120%">X</i></span>',
        '<div style="max-height:0px;overflow:hidden">X</div>',
        '<div style="position:absolute;left:-9999px">X</div>',
        "<font color=white>X</font>",
        "<font color=FEFEFE>X</font>",
        '<span style="color:transparent">X</span>',
        '<table bgcolor="#123456"><td style="color:rgb(18, 52, 87)">X</td></table>',
        '<div style="background: black none">X</div>',
        "<style>/* a */ @media print { p { color: red } } .a, body .B { display: none }</style>"
        '<div class="c b">X</div>',
        "<style><!-- #i { font-size: 0 } --></style><span id=i>X</span>",
        "<style>q { color: #fff }</style><q>X</q>",
        "<style>@media screen { .a.b { display: none</style><div class='b a'>X</div>",
        "<style>.a > i { display: none }</style><div class=a><i>X</i></div>",
        '<div style="display&#58;none!important;display:block">X</div>',
        '<div style="color:rgb(255 255 255);background:url()">X</div>',
        '<div style="height:0;overflow-y:auto">X</div>',
        '<div style="clip:rect(0 0 0 0)">X</div>',
        '<div style="font:400 0px serif">X</div>',
        "<template>X</template>",
        pytest.param('<i style="display:none">harmless </i><br>' * 50, id="in pieces"),
    ],
)
def test_text_that_a_reader_would_not_see(markup):
    assert not shown(markup)


@pytest.mark.parametrize(
    "markup",
    [
        '<td style="font-size:0px"><div style="font-size:14px">X</div></td>',
        '<div style="visibility:hidden"><p style="visibility:visible">X</p></div>',
        '<div style="background-color:#222"><p style="color:#fff">X</p></div>',
        '<div style="background:url(a.png) #fff;color:#fff">X</div>',
        '<font color="#fff"><a href=x>X</a></font>',
        '<img style="display:none">X',
        '<p style="display:none">a<p>X',
        '<div style="height:0">X</div>',
        "<style>.footer p, img + p, [data-dark] p, p:hover { color: #fff }</style><p>X",
        "<style media=print>p { display: none }</style><p>X",
        '<td bgcolor="#ffffff" style="background:#000;color:#fff">X</td>',
        '<div style="background:var(--dark);color:#fff">X</div>',
        '<p style="display:none">a<div>X</div>',
        '<table><td style="font-size:0"><b>a<td>X</table>',
        '<div title="display:none" style="color:#777">X</div>',
        "<style>@media (max-width: 9px) { .a { display: none } }</style><div class=a>X</div>",
        "<style>.a { display: none }</style><div class=a style=display:block>X</div>",
    ],
)
def test_text_that_a_reader_would_see(markup):
    assert shown(markup)


def test_a_preheader_counts_as_shown():
    filler = "&nbsp;&zwnj;" * 200
    seen, whole = read(f'<div style="display:none">Your order {filler}</div>{FILLER}')
    assert seen == whole
    assert "Your order" in seen.text
    seen, whole = read(f"<p hidden>{'x' * (PREHEADER_CHARS + 1)}")
    assert seen != whole


def test_hidden_links_are_not_shown():
    seen, whole = read(f"<div hidden><a href=//a.test>{FILLER}</a></div><a href=//b.test>")
    assert ("a.test" in seen.links, "b.test" in seen.links) == (False, True)
    assert "a.test" in whole.links


BITS = (
    '<p |<div |</p>|</div>|>|<style>|</style>|{|}|@media|.a|class=a |style="|"|color:|font-size:|'
    "opacity:|background:|rgb(|hsl(|)|,|;|#|-|1e999|99999999999999999999|.5|%|em|currentcolor|/*|\0"
)


@given(st.lists(st.sampled_from(BITS.split("|")), max_size=30))
def test_no_style_is_an_error(bits):
    seen, whole = read(FILLER + "".join(bits) + FILLER)
    assert len(seen.text) <= len(whole.text)


@pytest.mark.parametrize("tags", [0, 6000, 30_000])
def test_a_page_of_any_size_has_both_readings(tags):
    page = Page(f"<p hidden>{FILLER}</p>{'<br>' * tags}offer", Budget())
    assert page.shown().text.split() == ["offer"]
    assert page.whole.text.split() == [*FILLER.split(), "offer"]
