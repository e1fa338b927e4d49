"""Train, report, publish: what a job and `canthus train` both run."""

from dataclasses import replace

from canthus.datasets.dataset import Dataset
from canthus.errors import DamagedModelError, NotFoundError
from canthus.jobs.job import PUBLISHING
from canthus.jobs.lending import Lender
from canthus.store.models import ModelStore
from canthus.training.card import Trained
from canthus.training.custom import train_custom
from canthus.training.derived import for_card
from canthus.training.options import Options
from canthus.training.report import Keeper, make_report
from canthus.training.trainer import Run


def train_and_publish(
    store: ModelStore,
    model: str,
    dataset: Dataset,
    options: Options,
    run: Run,
    *,
    keep: Keeper | None = None,
    key: str | None = None,
) -> int:
    """Return the new version's number. The listener's last chance to stop it is at PUBLISHING."""
    training, reporting = run.progress.split(24, 1)
    if options.start_from is not None:  # So that the card names the very version.
        options = options.model_copy(update={"start_from": store.pin(options.start_from)})
    pipeline, facts = new = train_custom(dataset, options, replace(run, progress=training))
    current = _current(model, run.lender)
    report = make_report(new, for_card(dataset, facts), current, keep, reporting.named("report"))
    run.progress.named(PUBLISHING).tick(1)
    return store.publish(model, pipeline, facts | {"report": report}, key)


def _current(model: str, lender: Lender) -> Trained | str:
    try:
        return lender(model)
    except NotFoundError:
        return "This is the model's first version."
    except DamagedModelError as error:
        return str(error)
