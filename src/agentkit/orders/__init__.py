"""The order API that the support system works through: its protocol, a client and a demo."""

from ._api import Order, OrderApi
from ._demo import DemoShop
from ._http import HttpOrderApi

__all__ = ["DemoShop", "HttpOrderApi", "Order", "OrderApi"]
