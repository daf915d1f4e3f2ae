"""Readable, distinct query texts for any number of simulated queries."""

from collections.abc import Iterable


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in text.split(","))


TOPICS = _words(
    """weather, football, recipes, election, movies, jazz, bitcoin, flights, gardening, tennis, coffee,
    chess, podcasts, hiking, museums, basketball, cameras, yoga, jobs, concerts, cycling, pizza, astronomy,
    sneakers, novels, trains, cricket, guitars, anime, camping, mortgages, sushi, theatre, puppies, robots,
    surfing, history, baking, comics, marathon, laptops, poetry, skiing, fashion, volcanoes, opera, rugby,
    pottery, dinosaurs, beaches, c++, c#, #caturday, café, tattoos, sailing, karaoke, origami, fishing,
    ballet"""
)
ANGLES = _words(
    """news, today, near me, tips, videos, photos, reviews, for beginners, live, deals, ideas, history,
    guide, forum, rankings, this weekend, explained, facts, schedule, prices, for kids, online, map, quiz,
    trends, courses, clubs, events, memes, blog, tickets, results, basics, gifts, awards, stories, apps,
    books"""
)
PLACES = _words(
    """lisbon, oslo, nairobi, osaka, denver, lima, dublin, seoul, cairo, perth, quebec, naples, austin,
    mumbai, krakow, bogotá, hanoi, glasgow, accra, zürich, seattle, manila, porto, tunis, boston, jakarta,
    lyon, quito, auckland, tallinn, chicago, dakar, valencia, taipei, calgary, athens, recife, bergen,
    kyoto, istanbul"""
)
HAPPENINGS = _words(
    """earthquake, blackout, derby, snowstorm, eclipse, strike, parade, flood, festival, wildfire, verdict,
    meteor, heatwave, protest, premiere, cup final, summit, aurora, fireworks, recount, hailstorm, air show,
    bridge closure, whale sighting, rocket launch, art heist, metro delays, mayor resigns, panda cub,
    regatta"""
)
HABITS = _words(
    """morning traffic, lunch menu, daily crossword, evening news, lottery numbers, market open, horoscope,
    bedtime stories, quiz night, weekly charts, match of the week, farmers market"""
)


def _numbered(text: str, repeat: int) -> str:
    return f"{text} {repeat + 1}" if repeat else text


def everyday_texts(ranks: Iterable[int]) -> list[str]:
    """Texts by popularity rank, from 0: the rarer a query, the more words it has."""
    topics, angles, places = TOPICS, ("", *ANGLES), ("", *PLACES)
    texts = []
    for rank in ranks:
        rest, topic = divmod(rank, len(topics))
        rest, angle = divmod(rest, len(angles))
        repeat, place = divmod(rest, len(places))
        words = (topics[topic], angles[angle], places[place])
        texts.append(_numbered(" ".join(filter(None, words)), repeat))
    return texts


def news_texts(numbers: Iterable[int]) -> list[str]:
    """Texts for queries that a burst brings into being."""
    texts = []
    for number in numbers:
        rest, place = divmod(number, len(PLACES))
        repeat, happening = divmod(rest, len(HAPPENINGS))
        texts.append(_numbered(f"{PLACES[place]} {HAPPENINGS[happening]}", repeat))
    return texts


NEWS_TEXTS = len(PLACES) * len(HAPPENINGS)
