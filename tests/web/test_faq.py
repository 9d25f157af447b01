import asyncio
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.store.doubles import ToyJudge
from tests.threads.chatting import alone
from unbraid.threads.insights import Insights
from unbraid.threads.local import LocalChannel
from unbraid.threads.report import render_faq

PRINTER, CAFE = "Why does the <script>printer</script> jam?", "When does the café open?"


def test_the_published_faq_can_be_searched(page, tmp_path):
    insights = Insights(LocalChannel.of(alone(PRINTER, CAFE, PRINTER, CAFE, PRINTER), ToyJudge()))
    with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop
        faq = pool.submit(asyncio.run, insights.faq()).result()
    (tmp_path / "faq.html").write_text(render_faq(faq, "html"))
    page.goto((tmp_path / "faq.html").as_uri())
    expect(page.locator("h3:visible")).to_have_text([PRINTER, CAFE])
    page.get_by_role("searchbox").fill("open CAFE")
    expect(page.locator("h3:visible")).to_have_text([CAFE])
    expect(page.get_by_role("status")).to_have_text("1 of 2 match.")
