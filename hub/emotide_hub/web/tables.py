"""Every table that the API, the download links and the data dictionary serve."""

from emotide_hub.analysis import table as analysis
from emotide_hub.datasets import answers, consents, devices, notes, records
from emotide_hub.datasets.dataset import Table
from emotide_hub.flags import table as flags
from emotide_hub.outcomes import stored as outcomes

TABLES: dict[str, Table] = {
    table.name: table
    for table in (
        analysis.TABLE,
        records.ESTIMATES,
        records.REPORTS,
        records.PROMPTS,
        records.COVERAGE,
        records.MEASURES,
        answers.TABLE,
        outcomes.TABLE,
        flags.TABLE,
        notes.TABLE,
        devices.TABLE,
        consents.TABLE,
    )
}
