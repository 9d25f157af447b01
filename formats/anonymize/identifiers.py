"""What leads to a person without naming them: links, addresses, places and numbers."""

import re
from ipaddress import ip_address

from .clues import HANDLE
from .people import UNSPACED

_DEGREES = r"-?\d{1,3}[.,]\d{3,15}°?\ ?[NSEW]?|\d{1,3}(?:\.\d+)?°(?:\ ?[\d.]{1,9}(?:['′\"″]|'')){0,2}\ ?[NSEW]"
_IN_EMAIL = rf"(?:[^\W{UNSPACED}]|[.+%~-]|\b')"
IDENTIFIER = re.compile(
    rf"""(?P<link>(?:https?://|www\.|(?<![\w.@-])(?=(?:[\w-]{{1,60}}\.){{1,4}}[a-z]{{2,4}}/))[^\s<>|"]*[^\s<>|"'.,;:!?)\]])
    |(?P<card>BEGIN:VCARD(?s:.{{0,5000}}?)END:VCARD)
    |(?P<mask>(?<![^\s(\['"`])(?:[^\s!@]{{1,40}}![^\s!@]{{1,40}}|(?:~|[ni]=)[\w.^-]{{1,30}}|\*)@[\w*?/:.-]*[\w*?]
        |(?<![\w.-])[\w.-]{{1,30}}@(?:\d{{1,3}}(?:\.\d{{1,3}}){{3}}|[a-z]{{3,20}}(?:/[\w.-]+)+|[\w.-]{{1,60}}(?=:[~/]))
        |\b(?:unaffiliated|gateway)/[\w./-]*\w|(?<![\w:-])(?:[0-9a-f]{{2}}[:-]){{5}}[0-9a-f]{{2}}(?![\w:-]))
    |(?P<email>(?<!{_IN_EMAIL}){_IN_EMAIL}{{1,64}}@[\w-]+(?:\.[\w-]+)*\.[^\W\d{UNSPACED}]{{2,}})
    |<@!?(?P<tag>\w{{1,40}})(?:\|[^>]{{0,80}})?>
    |{HANDLE}
    |(?:(?<=\w-)|(?<=version\ )|(?<=kernel\ )|(?=[\d.]{{7,12}}-\w+-))\d(?:\.\d\d?){{3}}(?![\d.]\d|\d)  # a version
    |(?P<ip>(?<![0-9a-z.])\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?![0-9a-z]|\.\d)
        |(?<![0-9a-z:])(?=[a-f:]{{0,30}}\d)(?:[0-9a-f]{{0,4}}:){{2,7}}(?:[\d.]{{7,15}}|[0-9a-f]{{0,4}})(?![0-9a-z]))
    |(?P<host>(?<![\w.-])[a-z.-]{{0,30}}\d{{1,3}}(?:-\d{{1,3}}){{3}}[\w-]{{0,30}}(?:\.[\w-]+)+|\bip(?:-\d{{1,3}}){{4}})
    |(?P<place>(?<![\d.,])(?:{_DEGREES})(?:[,;]?\ |[,;]|[,;\s]{{1,3}}(?:lng|lon\w*)\W{{1,3}})(?:{_DEGREES})(?<!\ )
        |(?:\b(?:lat|latitude|lng|lon|longitude)|[北南]纬|[东西]经|[緯経]度|[위경]도)\W{{0,3}}\d{{1,3}}\.\d{{2,15}}
        |\b[NS]\ ?\d\d?°[\d.\ '′"″]{{1,16}},?\ ?[EW]\ ?\d{{1,3}}°[\d.\ '′"″]{{0,15}}[\d'′"″])
    |\d{{4}}-\d\d-\d\d|(?<![\d.])\d\d?[./-]\d\d?[./-](?:19|20)\d\d(?![\d-])
    |(?P<number>(?:@|(?<![0-9a-z]))(?:\(?\+|\()?\d(?:\)?[ \xa0\u202f.\u2010-\u2013\u2212\uff0d/-]?\(?\d){{6,24}}
        (?![0-9a-z]|:\d))""",
    re.I | re.X,
)
_TELLING_LINK = re.compile(
    r"""(?:^|[/.])(?:t\.me|telegram\.me|wa\.me|m\.me|signal\.me|whatsapp\.com|matrix\.to|slack\.com|discord(?:app)?\.com
    |twitter\.com|x\.com|bsky\.app|instagram\.com|facebook\.com|fb\.com|linkedin\.com|vk\.com|tiktok\.com|twitch\.tv
    |snapchat\.com|steamcommunity\.com|keybase\.io|linktr\.ee|calendly\.com|paypal\.me|orcid\.org
    |maps?\.[\w.]+|(?:goo\.gl|google\.[\w.]+|yandex\.\w+|bing\.com)(?=/maps)|(?:openstreetmap|osm)\.org|waze\.com
    |foursquare\.com|w3w\.co)/
    |(?:^|[/.])git(?:hub|lab)\.com/[^/]+/?(?:\?|$)|/[@~]|/(?:u|users?|profiles?|people|members?)[/.?]
    |(?:@|%40)[\w-]+\.|\d{15}|(?:phone|tel|lat|latitude)=|\d\.\d{3,15}(?:,|%2C)-?\d{1,3}\.\d{3}
    |//\[|(?<![\d.])(?!127\.|0\.)\d{1,3}(?:\.\d{1,3}){3}(?![\d.])""",
    re.I | re.X,
)
_NOT_A_PHONE = re.compile(r"\d+\.\d+|\d\d?\.\d\d?\.\d+-\d+|\d{1,8}|\d{1,3}( 000)+|\d{4}[-–]\d\d(?:\d\d)?")
_LOCAL_PHONE = re.compile(r"(?!19|20)\d{4}[-–]\d{4}")
_PLACEHOLDERS = {"card": "contact", "mask": "address", "ip": "address", "host": "address", "place": "location"}


def placeholder(kind: str, text: str) -> str | None:
    """What stands for a match of `IDENTIFIER`'s group `kind`. `None` where it turns out to lead to no one."""
    if kind == "link" and not _TELLING_LINK.search(text):
        return None
    if kind == "number" and _NOT_A_PHONE.fullmatch(text) and not _LOCAL_PHONE.fullmatch(text):
        return None
    if kind == "place" and re.fullmatch(r"(\d{1,3},\d{3}\W*)+", text):  # thousands
        return None
    if kind == "ip":
        try:
            address = ip_address(text.rstrip("."))
        except ValueError:
            return None
        if address.is_loopback or address.is_unspecified or text.startswith("255."):
            return None
    return _PLACEHOLDERS.get(kind, kind)
