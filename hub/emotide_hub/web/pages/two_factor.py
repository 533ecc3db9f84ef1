"""Setting up a person's own second factor, and taking it away."""

import segno
from fastapi import APIRouter, Depends, Request, Response

from emotide.errors import InputError
from emotide_hub import validation
from emotide_hub.staff import factors
from emotide_hub.web import access
from emotide_hub.web.access import Fields, SignedIn, TheHub
from emotide_hub.web.pages.account import check_password, own_account
from emotide_hub.web.pages.rendering import page, redirect

router = APIRouter(
    prefix="/account/two-factor", dependencies=[Depends(access.signed_in), Depends(access.genuine_form)]
)


@router.post("/start")
def start_second_factor(request: Request, hub: TheHub, viewer: SignedIn, fields: Fields) -> Response:
    check_password(request, hub, viewer, fields)
    offer = factors.offer(hub, viewer.name, access.cookie(request))
    picture = segno.make_qr(offer.link).svg_data_uri(scale=5, light="white")
    return page(request, "two_factor.html", offer=offer, picture=picture)


@router.post("/confirm")
def set_second_factor(request: Request, hub: TheHub, viewer: SignedIn, fields: Fields) -> Response:
    account, ticket = own_account(viewer), fields.get("ticket", "")
    with validation.field("code"):
        codes = factors.confirm(hub, account, access.cookie(request), ticket, fields.get("code", ""))
    return page(request, "two_factor.html", offer=None, codes=codes)


@router.post("/remove")
def remove_own_second_factor(request: Request, hub: TheHub, viewer: SignedIn, fields: Fields) -> Response:
    with hub.read() as connection:
        if factors.required(connection):
            raise InputError("this hub requires two-factor sign-in")
    check_password(request, hub, viewer, fields)
    factors.remove(hub, viewer.name, but=access.cookie(request))
    return redirect(request, "/account")
