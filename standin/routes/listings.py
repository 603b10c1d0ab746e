"""The lists that a sweep reads."""

from flask import Blueprint

routes = Blueprint("listings", __name__)
