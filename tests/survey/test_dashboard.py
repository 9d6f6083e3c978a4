"""The dashboard: its login, its forms and what it shows."""

import io
import os
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import triplet_pald as tp
from tests.survey.browsing import answer, begin, enter_dashboard, proceed, reach
from tests.survey.support import (
    PASSWORD,
    WORDS,
    Person,
    csrf_in,
    log_in,
    make_survey,
    on_sqlite,
    png,
    sensible,
    texts_of,
    zipped,
)
from triplet_pald.store import answers, studies
from triplet_pald.store.studies import study_ids
from triplet_pald.triplets import Source, Triplets, new_answer_numbers


def guarded_routes(app):
    values = {"name": "default", "file": "answers.csv", "state": "closed", "row_id": 1, "part": "live"}
    values["action"] = "restore"
    for rule in app.url_map.iter_rules():
        if rule.endpoint.startswith(("dashboard.", "login.leave")):
            for method in rule.methods & {"GET", "POST"}:
                yield method, rule.build(values, append_unknown=False)[1]


def test_nothing_is_reachable_without_the_login_and_no_form_without_its_token(site):
    survey, routes = site.survey(), list(guarded_routes(site.client.application))
    csrf = csrf_in(site.client, "/dashboard/login")
    assert "locked" in site.client.get("/dashboard/login").text and len(routes) > 15
    assert site.client.post("/dashboard/login", data={"csrf": csrf, "password": ""}).status_code == 401
    for method, path in routes:
        assert site.client.open(path, method=method, data={"csrf": csrf}).location == "/dashboard/login"
    log_in(site.client, site.service.database)
    for path in [path for method, path in routes if method == "POST"] + ["/dashboard/login"]:
        assert site.client.post(path, data={"csrf": csrf, "password": PASSWORD}).status_code == 403
    assert survey.current().state == "open"


def test_a_login_ends_with_logging_out_or_a_new_password(cli, site):
    csrf = log_in(site.client, site.service.database)
    cookie = site.client.get_cookie("triplet_pald", path="/dashboard")
    assert cookie.http_only and cookie.same_site == "Lax"
    site.client.post("/dashboard/logout", data={"csrf": csrf})
    assert not site.service.access.is_logged_in(cookie.value)
    log_in(site.client, site.service.database)
    assert "10 characters" in cli("password", site.location, input="short\nshort\n", status=2).stderr
    cli("password", site.location, input="another long one\n" * 2)
    assert site.client.get("/dashboard/").status_code == 303


@on_sqlite
def test_attempts_are_limited_for_each_address(site):
    site.service.access.set_password(PASSWORD)
    csrf = csrf_in(site.client, "/dashboard/login")

    def attempt(password, address):
        form, origin = {"csrf": csrf, "password": password}, {"REMOTE_ADDR": address}
        return site.client.post("/dashboard/login", data=form, environ_base=origin).status_code

    assert [attempt("wrong", "192.0.2.1") for _ in range(6)] == [401] * 5 + [429]
    assert (attempt(PASSWORD, "192.0.2.1"), attempt(PASSWORD, "192.0.2.2")) == (429, 303)


@on_sqlite
def test_every_page_has_a_strict_policy_and_no_address_is_stored(site, tmp_path):
    site.survey(max_participants=5)
    site.person(address="198.51.100.77").join()
    for path in ("/s/default", "/dashboard/login", "/missing", "/health", "/static/survey.js"):
        with site.client.get(path) as reply:
            policy = reply.headers["Content-Security-Policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
    assert not any(b"198.51.100" in file.read_bytes() for file in tmp_path.iterdir())


@on_sqlite
def test_bad_uploads_are_explained_and_leave_no_study(site, tmp_path):
    csrf = log_in(site.client, site.service.database)
    (tmp_path / "private.png").write_bytes(png("red"))
    table = "id,media\n" + "".join(f"{name},{tmp_path / 'private.png'}\n" for name in "abc")
    uploads = {
        "page.png in mine.zip": ("mine.zip", zipped({"page.png": "<script>alert(1)</script>"})),
        "swells past": ("bomb.zip", zipped({"a.png": bytes(120 * 2**20)})),
        "cannot name media": ("table.csv", table.encode()),
    }
    for message, (name, content) in uploads.items():
        reply = site.client.post(
            "/dashboard/new", data={"csrf": csrf, "name": "x", "file": (io.BytesIO(content), name)}
        )
        assert reply.status_code == 400 and message in reply.text
    assert not study_ids(site.service.database)


def test_a_large_export_streams_while_people_answer(site):
    survey, count = site.survey(), 120_000
    log_in(site.client, site.service.database)
    many = Triplets.of(WORDS, np.arange(count) % 5, 6, 11, 0, answer=new_answer_numbers(count))
    with survey.database.writing() as connection:
        source = studies.add_sources(survey.database, connection, survey.study.id, [Source("earlier")])
        ids = list(studies.item_ids(connection, survey.study.id).values())
        answers.add_answers(connection, survey.study.id, many, ids, source)
    with site.client.get("/dashboard/s/default/downloads/answers.csv", buffered=False) as download:
        assert download.is_streamed and "Content-Length" not in download.headers
        pieces = [next(download.response)]
        site.person().finish()
        pieces += download.response
    table = pd.read_csv(io.BytesIO(b"".join(pieces)))
    assert len(pieces) > 1 and len(table) == count and set(table["choice"]) == {"left"}


def test_downloaded_answers_hold_no_platform_id_from_a_reason(site):
    study = site.survey(answers_per_participant=3).study
    log_in(site.client, site.service.database)
    site.person("platform-1").finish()
    name = study.sources[0].name
    study.exclude(name, "platform-1 wrote to withdraw")
    table = pd.read_csv(io.BytesIO(site.client.get("/dashboard/s/default/downloads/answers.csv").data))
    assert set(table["exclusion"]) == {f"{name} wrote to withdraw"}


def test_a_study_is_made_previewed_and_launched_without_a_terminal(shared_server, new_page):
    page, visitor = new_page(), new_page()
    enter_dashboard(page, shared_server.url)
    page.get_by_role("link", name="New study").click()
    page.get_by_label("Short name").fill("colours")
    page.get_by_label("Questions for each").fill("0")
    page.get_by_label("Texts, one to a line").fill("a\nb\nc")
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("alert")).to_contain_text("answers_per_participant")
    page.get_by_label("Questions for each").fill("1")
    page.get_by_label("Texts, one to a line").clear()
    # Past the size that is taken from those who are not logged in.
    files = {f"{colour}.png": png(colour) for colour in ("red", "tan", "blue", "teal")} | {
        ".pad": os.urandom(5 << 20)
    }
    page.get_by_label("Or a file").set_input_files(
        {"name": "c.zip", "mimeType": "x/y", "buffer": zipped(files)}
    )
    page.get_by_role("button", name="Create").click()
    link = page.inner_text(".link")
    visitor.goto(link)
    expect(visitor.get_by_text("This study is not open")).to_be_visible()
    visitor.goto(shared_server.url + page.get_by_role("link", name="Preview").get_attribute("href"))
    proceed(visitor, "consent")
    reach(visitor, "instructions")

    page.get_by_role("link", name="Items").click()
    page.get_by_role("button", name="Retire").first.click()
    expect(page.get_by_role("status")).to_contain_text("Retired")
    page.get_by_label("Texts, one to a line").fill("<b>bold</b>")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_text("<b>bold</b>")).to_be_visible()
    expect(page.get_by_role("heading", name="4 items in use")).to_be_visible()
    page.get_by_role("link", name="Settings").click()
    page.get_by_label("study.toml").fill("practise = 0")
    page.get_by_role("button", name="Check and apply").click()
    expect(page.get_by_role("alert")).to_contain_text("Did you mean practice?")
    page.get_by_label("study.toml").fill('practice = 0\nanswers_per_participant = 1\nsampling = "random"')
    page.get_by_role("button", name="Check and apply").click()
    expect(page.get_by_role("status")).to_contain_text("Applied")
    page.get_by_role("button", name="Launch").click()
    expect(page.locator("#answered")).to_have_text("0")
    begin(visitor, link)
    answer(visitor)
    expect(page.locator("#answered")).to_have_text("1")
    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="End the study").click()
    expect(page.locator(".badge")).to_have_text("closed")


@pytest.fixture(scope="module")
def answered(shared_server):
    """A study with simulated raters, one of whom always chooses left."""
    survey = make_survey(
        shared_server.database, "answered", answers_per_participant=60, cost_per_participant=2
    )
    for number in range(12):
        person = Person(shared_server.post, f"platform-{number}", "answered")
        person.finish(lambda question, number=number: sensible(*texts_of(question)) if number else "left")
    return survey


def test_the_live_result_the_raters_and_the_downloads(shared_server, answered, new_page, tmp_path):
    page = new_page()
    enter_dashboard(page, shared_server.url)
    page.get_by_role("link", name="answered").click()
    expect(page.locator("#status")).to_contain_text(re.compile("settled", re.I), timeout=180_000)
    report = page.frame_locator("iframe")
    expect(page.locator("#headline")).to_have_text("15 items form 3 groups.")
    names = page.locator(".groups strong").all_inner_texts()
    assert [re.findall("[a-z]+", name)[0] for name in names] == ["apple", "boat", "cloud"]
    expect(report.get_by_role("heading", level=1)).to_contain_text("15 items form 3 groups")
    assert page.frames[1].evaluate("origin") == "null"
    for label in ("Answers", "Archive", "Report"):
        with page.expect_download() as download:
            page.get_by_role("link", name=label, exact=True).click()
        download.value.save_as(file := tmp_path / download.value.suggested_filename)
        assert b"platform-" not in file.read_bytes()
        assert label == "Report" or len(tp.read_triplets(file)) == 720

    page.get_by_role("link", name="Raters").click()
    first = page.locator("tbody tr").first
    expect(first.locator(".flags")).to_contain_text("one side")
    first.get_by_role("button", name="Exclude").click()
    expect(first).to_contain_text("Excluded:")
    assert [bool(source.exclusion) for source in answered.study.sources] == [True] + [False] * 11
    boxes = [button.bounding_box() for button in page.locator("tbody button").all()]
    assert max(box["x"] + box["width"] for box in boxes) < 1280

    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_text("Out of date")).to_be_visible()
    expect(page.locator("iframe")).to_be_hidden()
    files = {}
    for label in ("Figure", "Report", "Result table", "All results"):
        with page.expect_download(timeout=180_000) as download:
            page.get_by_role("link", name=label, exact=True).click()
            if label == "Figure":
                expect(page.get_by_text("Analysing the present answers")).to_be_visible()
        files[label] = download.value.path()
    assert "660 answers from 11 sources" in files["Report"].read_text()
    assert files["Figure"].read_bytes().startswith(b"%PDF")
    assert pd.read_csv(files["Result table"])["group"].tolist() == [1] * 5 + [2] * 5 + [3] * 5
    with zipfile.ZipFile(files["All results"]) as bundle:
        assert "groups.csv" in bundle.namelist() and "raters.csv" not in bundle.namelist()
    expect(page.get_by_text("Out of date")).to_be_hidden()
    page.route("**/live", lambda route: route.abort())
    expect(page.get_by_text("The server does not answer")).to_be_visible()

    page.get_by_role("link", name="Payments").click()
    expect(page.get_by_role("heading", name="12 to pay")).to_be_visible()
    page.get_by_role("link", name="Raters").click()
    first.get_by_role("button", name="Restore").click()
    expect(page.get_by_role("status")).to_contain_text("counts in analyses again")
    assert not any(source.exclusion for source in answered.study.sources)

    page.get_by_role("link", name="Payments").click()
    page.get_by_label("Platform id or pseudonym").fill("platform-0")
    page.get_by_label("for good").check()
    page.get_by_role("button", name="Erase").click()
    expect(page.get_by_role("heading", name="11 to pay")).to_be_visible()
    expect(page.get_by_role("status")).to_contain_text("Erased")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the list").click()
    assert list(pd.read_csv(download.value.path())["platform_id"]) == [f"platform-{n}" for n in range(1, 12)]


def test_after_items_are_added_the_forecast_agrees_with_how_settled_it_is(shared_server, live, new_page):
    survey, page = live(), new_page()
    questions = np.argsort(np.random.default_rng(0).random((900, 15)))[:, :3].T
    choices = [sensible(*shown) == "right" for shown in np.array(WORDS)[questions.T]]
    raters = {"sources": [Source(f"rater {k}") for k in range(6)], "source": np.arange(900) % 6}
    survey.study.import_answers(Triplets.of(WORDS, *questions, choices, **raters))
    enter_dashboard(page, shared_server.url)
    page.goto(survey.url.replace("/s/", "/dashboard/s/") + "/items")
    page.get_by_label("Texts, one to a line").fill("dune 0")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("status")).to_contain_text("Added 1 item")
    page.get_by_role("link", name="Overview").click()
    headline = "16 items form 3 groups, and 1 is not placed."
    expect(page.locator("#headline")).to_have_text(headline, timeout=180_000)
    shown = page.inner_text("#live")
    settled, aim = map(float, re.search(r"Settled: ([\d.]+), where ([\d.]+) is the aim", shown).groups())
    assert settled >= aim and "Reaching" not in shown
    # The new item needs the 60 answers that each of the others has had.
    assert "That is reached, but placing the 1 item without a group should take about 60 more" in shown


@pytest.mark.parametrize("screen", ["phone", "desktop"])
def test_the_dashboard_has_no_serious_violation_of_accessibility(
    shared_server, answered, new_page, axe, screen
):
    page = new_page(screen)
    page.goto(f"{shared_server.url}/dashboard/login")
    assert not axe(page)
    enter_dashboard(page, shared_server.url)
    tabs = [f"s/answered{tab}" for tab in ("", "/raters", "/payments", "/items", "/data", "/settings")]
    for path in ("", "new", *tabs):
        page.goto(f"{shared_server.url}/dashboard/{path}")
        assert not axe(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


@on_sqlite
def test_a_download_is_of_the_present_data_also_from_a_server_that_has_just_started(site):
    survey = site.survey(answers_per_participant=20)
    log_in(site.client, site.service.database)
    downloads = "/dashboard/s/default/downloads"
    assert "no answers" in site.client.get(f"{downloads}/report.html").text
    for number in range(3):
        site.person(f"platform-{number}").finish()
    assert "60 answers from 3 sources" in site.client.get(f"{downloads}/report.html").text
    survey.erase("platform-0")
    assert "40 answers from 2 sources" in site.client.get("/dashboard/s/default/report").text
    site.person("late").finish()
    assert "60 answers from 3 sources" in site.client.get(f"{downloads}/report.html").text
    survey.retire(WORDS[:2])
    assert len(pd.read_csv(io.BytesIO(site.client.get(f"{downloads}/answers.csv").data))) == 60
