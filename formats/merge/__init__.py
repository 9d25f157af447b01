"""Joins several exports of one chat."""
