"""Count the clicks from each country: a join of two CSV tables, and then a sum.

USERS has the columns user and country, and CLICKS has the column user.

hadoop jar clicks_by_country.py USERS CLICKS OUT
"""

import sys

from mapreduce import CsvInputFormat, CsvOutputFormat, Job, MultipleInputs, Pipeline, Sum


def from_users(_, row):
    yield row["user"], ("country", row["country"])


def from_clicks(_, row):
    yield row["user"], ("click", "")


def join(user, values):
    countries, clicks = [], 0
    for table, country in values:
        if table == "country":
            countries.append(country)
        else:
            clicks += 1
    if clicks:
        for country in countries:
            yield country, clicks


if __name__ == "__main__":
    users, clicks, output = sys.argv[1:]
    tables = MultipleInputs()
    tables.add(users, CsvInputFormat, mapper=from_users)
    tables.add(clicks, CsvInputFormat, mapper=from_clicks)
    Pipeline(
        Job("join", input_format=tables, reducer=join),
        Job("sum", reducer=Sum, output_format=CsvOutputFormat(["country", "clicks"])),
    ).run(target=output)
