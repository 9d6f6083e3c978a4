"""The report as something to quote from: its numbers, its lists, its figure, and on paper."""

import re

import numpy as np
import pypdfium2
from PIL import Image
from playwright.sync_api import expect

import triplet_pald as tp
from tests.report.support import find, scale


def test_the_doubtful_items_are_the_least_firm_and_a_panel_gives_firmness(opened, survey):
    firmness = np.ones(survey.fit.n)
    firmness[[5, 2, 9]] = 0.2, 0.575, 0.825
    result = tp.Result(survey.fit)
    result.grouping.firmness = firmness
    page, loose = opened(result.to_html()), result.firmness["group"].iloc[[5, 2, 9]]
    expect(page.locator("#doubtful button")).to_have_text(
        [f"{item} {share:.0%}" for item, share in loose.items()]
    )
    page.locator("#doubtful button").first.click()
    expect(page.locator("#panel")).to_contain_text(f"Firmness {loose.iloc[0]:.0%}")


def test_without_refits_each_item_at_the_edge_is_the_least_deep_of_its_own_group(opened, languages):
    listed = opened(languages.to_html()).locator("#doubtful button").all_inner_texts()
    least = languages.depths.groupby(languages.main_groups).transform("min")
    assert len(listed) > 5
    assert np.allclose(languages.depths[listed], least[listed])
    assert languages.main_groups[listed].is_unique


def test_every_number_is_the_tables_own_rounded_once(opened, languages):
    page = opened(languages.to_html())
    shown = page.evaluate("""() => {
        const text = (parts) => element("div", ...parts).textContent;
        return {
            items: names.map((name, item) => [name, text(aboutItem(item))]),
            ties: ties.a.map((a, tie) => [names[a], names[ties.b[tie]], text(aboutTie(tie, a))]),
        };
    }""")
    for name, text in shown["items"]:
        assert f"Depth {languages.depths[name]:.2f}." in text
    mutual = languages.strong_ties.set_index(["a", "b"])["mutual_cohesion"]
    assert len(shown["ties"]) == len(mutual)
    for a, b, text in shown["ties"]:
        assert f"cohesion {mutual[a, b]:#.2g}, {mutual[a, b] / languages.threshold:.2f} times" in text


def test_each_main_group_shows_its_firmness_and_its_test(opened, survey):
    page, table = opened(survey.to_html()), survey.group_table
    expect(page.locator("#groups td[data-title=Firmness]")).to_have_text(
        [f"{share:.0%}" for share in table["firmness"]]
    )
    verdicts = page.locator("#groups td[data-title=Distinct]").all_inner_texts()
    for verdict, row in zip(verdicts, table.itertuples(), strict=True):
        assert verdict.startswith("yes" if row.distinct else "no")
        assert verdict.endswith("(p < 0.001)" if row.p_value < 0.001 else f"(p = {row.p_value:.2g})")


def test_a_group_that_is_too_small_to_test_has_no_p_value(opened, languages):
    page = opened(languages.to_html())
    verdicts = page.locator("#groups td[data-title=Distinct]").all_inner_texts()
    assert [verdict == "not tested" for verdict in verdicts] == (languages.group_table["size"] < 5).tolist()
    expect(page.locator("#notes")).to_contain_text(
        "Too small to test for a gap: groups 7, 8, 9, 10, 11 and 12."
    )


def test_at_another_level_the_notes_say_whose_numbers_they_use(opened, languages):
    page = opened(languages.to_html())
    caveat = page.locator("#notes").get_by_text("about the main level's 12 groups")
    expect(caveat).to_be_hidden()
    page.get_by_role("button", name="Coarser").click()
    expect(caveat).to_be_visible()
    page.get_by_role("button", name="Finer").click()
    expect(caveat).to_be_hidden()


def test_the_glossary_fits_the_result(opened, survey, three):
    modelled, exact = (
        opened(result.to_html()).locator("#meaning").inner_text() for result in (survey, three)
    )
    for word in ("Held-out", "F1", "ARI", "firmness", "Confidence", "Noise ceiling"):
        assert word in modelled
        assert word not in exact
    assert "chains of strong ties" in exact
    assert "chains of strong ties" not in modelled


def test_the_votes_behind_a_strong_tie_say_who_was_chosen(opened, survey):
    page = opened(survey.to_html())
    find(page, "item 3")
    option = page.locator("#panel [data-tie]").first.inner_text()
    page.locator("#panel [data-tie]").first.click()
    table = page.locator("#panel table").first
    expect(table.locator("th")).to_have_text(
        ["Rival", re.compile(f"Chose {re.escape(option[:10])}"), "Chose the rival"]
    )
    won, lost = (sum(map(int, table.locator(f"td:nth-child({k})").all_inner_texts())) for k in (2, 3))
    expect(page.locator("#panel")).to_contain_text(f"{option} was chosen in {won} of {won + lost} answers")


def test_a_long_text_is_searched_and_shown_whole(opened, marked_up):
    find(page := opened(marked_up.to_html()), "needle")
    expect(page.locator("#panel h3")).to_have_text(marked_up.texts[0])


def test_a_list_goes_on_to_its_end(opened, many):
    page = opened(many.with_texts([f"note {k}" for k in range(400)]).to_html())
    page.locator("#search").fill("note ")
    expect(page.locator("#panel [data-item]")).to_have_count(200)
    page.locator("#panel").get_by_role("button", name="Show more (200 left)").click()
    assert len(set(page.locator("#panel [data-item]").all_inner_texts())) == 400
    expect(page.locator("#panel [data-item]").nth(200)).to_be_focused()


def test_the_worst_rater_comes_first_and_every_column_sorts(opened, survey):
    page, raters = opened(survey.to_html()), survey.raters.rename(index=survey.pseudonyms.to_dict())

    def column(name):
        return raters.loc[page.locator("#raters td:first-child").all_inner_texts(), name].dropna()

    assert column("agreement").is_monotonic_increasing
    for is_sorted in ("is_monotonic_increasing", "is_monotonic_decreasing"):
        page.locator("#raters").get_by_role("button", name="Answers").click()
        assert getattr(column("answers"), is_sorted)
    page.locator("#raters").get_by_role("button", name="Flags").click()
    expect(page.locator("#raters .flags").first).not_to_be_empty()


def test_the_keyboard_keeps_its_place(opened, languages):
    page = opened(languages.to_html())
    page.locator("#groups [data-item]").first.press("Enter")
    for _ in range(3):
        expect(page.locator("#panel")).to_be_focused()
        before = page.locator("#panel").inner_text()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert page.locator("#panel").inner_text() != before


def test_the_wheel_over_the_map_scrolls_the_page(opened, languages):
    page = opened(languages.to_html())
    whole = scale(page)
    page.locator("#map").hover()
    page.mouse.wheel(0, 300)
    expect(page.locator("h1")).not_to_be_in_viewport()
    assert scale(page) == whole


def test_the_page_saves_its_figure(opened, languages):
    page = opened(languages.to_html())
    with page.expect_download() as download:
        page.get_by_role("button", name="Save figure").click()
    with Image.open(download.value.path()) as figure:
        assert figure.width > 2000
        drawn = {
            f"#{red:02X}{green:02X}{blue:02X}"
            for _, (red, green, blue) in figure.convert("RGB").getcolors(2**24)
        }
    assert {"#332288", "#CC6677", "#44AA99"} <= drawn


def test_in_grey_every_group_has_a_shape_of_its_own(languages):
    legend = languages.plot().get_legend()
    entries = zip(legend.get_texts(), legend.get_lines(), strict=True)
    markers = [line.get_marker() for text, line in entries if text.get_text()[0].isdigit()]
    assert len(set(markers)) == len(markers) == 12


def test_print_keeps_the_maps_proportions_and_lists_every_member(opened, many):
    named = many.with_texts([f"member{k:03}" for k in range(400)])
    document = pypdfium2.PdfDocument(opened(named.to_html()).pdf(format="A4"))
    text = " ".join(sheet.get_textpage().get_text_range() for sheet in document)
    assert set(re.findall(r"member\d{3}", text)) >= set(named.texts)

    picture = np.asarray(document[0].render().to_pil().convert("HSV"))
    rows, columns = np.nonzero(picture[..., 1] > 90)
    words = document[0].get_textpage()
    key_title, _ = words.search("(number of items)").get_next()
    is_map = rows < len(picture) - words.get_charbox(key_title)[3]
    rows, columns = rows[is_map], columns[is_map]
    width, height = np.ptp(named.layout().to_numpy(), axis=0)
    assert abs(np.ptp(columns) / np.ptp(rows) / (width / height) - 1) < 0.04
    assert np.ptp(columns) > 0.7 * picture.shape[1]
    assert abs((columns.min() + columns.max()) / picture.shape[1] - 1) < 0.05


def test_in_print_the_raters_have_their_titles_on_every_sheet_and_the_sheets_have_margins(opened, survey):
    page = opened(survey.to_html())
    page.locator("#raters tbody").evaluate("(body) => (body.innerHTML = body.innerHTML.repeat(8))")
    document = pypdfium2.PdfDocument(page.pdf(format="A4"))
    texts = [sheet.get_textpage().get_text_range() for sheet in document]
    with_raters = [text for text in texts if re.search(r"Rater \d", text)]
    assert len(with_raters) > 1 and all("Median" in text for text in with_raters)
    for sheet in document:
        picture = np.asarray(sheet.render().to_pil().convert("L"))
        assert (picture[:25] == 255).all() and (picture[:, :25] == 255).all()
