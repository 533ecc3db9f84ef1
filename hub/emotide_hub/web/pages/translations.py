"""A study's languages: the template, and the translations made from it."""

from fastapi import Request, Response
from starlette.datastructures import UploadFile

from emotide_hub import validation
from emotide_hub.enrolment import languages
from emotide_hub.translation import uploads
from emotide_hub.validation import FieldError
from emotide_hub.web.access import Fields, Form, TheHub, administrators_router
from emotide_hub.web.pages.rendering import page, redirect
from emotide_hub.web.pages.study import Study

router = administrators_router("/studies/{number}/languages")


@router.get("")
def view_languages(request: Request, hub: TheHub, study: Study) -> Response:
    with hub.read() as connection:
        return page(request, "languages.html", study=study, made=uploads.progress(connection, study.id))


@router.get("/template")
def download_template(hub: TheHub, study: Study, language: str = "en") -> Response:
    language = languages.tag(language)
    with hub.read() as connection:
        file = uploads.template(connection, study.id, language)
    headers = {"Content-Disposition": f'attachment; filename="emotide-{language}.po"'}
    return Response(file, media_type="text/x-gettext-translation", headers=headers)


@router.post("")
def upload_translation(request: Request, hub: TheHub, study: Study, form: Form) -> Response:
    if not isinstance(upload := form.get("file"), UploadFile):
        raise FieldError("file", "choose a .po file")
    with validation.field("file"):
        catalogue = uploads.upload(hub, study.id, upload.file.read())
    request.state.detail = f"{catalogue.language}, version {catalogue.version}"
    return redirect(request, f"/studies/{study.id}/languages")


@router.post("/remove")
def remove_translation(request: Request, hub: TheHub, study: Study, fields: Fields) -> Response:
    request.state.detail = language = languages.tag(fields.get("language", ""))
    uploads.remove(hub, study.id, language)
    return redirect(request, f"/studies/{study.id}/languages")
