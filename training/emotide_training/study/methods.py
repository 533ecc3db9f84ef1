"""The methods that a study can compare. A method's module is imported only when it runs."""

from dataclasses import dataclass

from emotide_training.corpora.clip import CLASSES


@dataclass(frozen=True)
class Method:
    """`module` has `trainer(source, target, settings, seed)`, and `function(*arguments, trial)`."""

    summary: str
    module: str
    function: str
    arguments: tuple[str, ...] = ()
    protocol: str | None = None  # its own; None for the few-shot methods
    features: str = "is09"  # its paper's
    classes: tuple[str, ...] = CLASSES[:3]  # its paper's
    trainer: str = "train"

    @property
    def sourced(self) -> bool:
        return self.features != "bundle" and self.protocol != "in-domain"


def _svm(summary: str, stop: str) -> Method:
    return Method(summary, "svm", "run", (stop,), "active", "is13", CLASSES)


METHODS = {
    "fnn-in-domain": Method(
        "FNN trained on the target's other speakers", "fnn", "in_domain", (), "in-domain"
    ),
    "fnn-out-of-domain": Method(
        "FNN trained on the source alone", "fnn", "out_of_domain", (), "out-of-domain"
    ),
    "fnn-finetune": Method("the source's FNN, fine-tuned", "fnn", "fine_tune"),
    "adda": Method(
        "CNN, aligned adversarially, then fine-tuned", "adda", "fine_tune", features="spectrogram"
    ),
    "mel": Method("Siamese network, nearest class centre", "mel", "nearest_centre", trainer="train_metric"),
    "mel-s": Method("Siamese network and classifier, random pairs", "mel", "supervised", ("random",)),
    "mel-s-aspf": Method(
        "Siamese network and classifier, adaptive pairs", "mel", "supervised", ("adaptive",)
    ),
    "bundle": Method("a finished model, adapted as on a device", "mel", "as_shipped", features="bundle"),
    "svm": _svm("linear SVM, no adaptation", "none"),
    "svm-all": _svm("adaptive SVM on all the samples at once", "all"),
    "svm-first": _svm("incremental SVM, first iteration", "first"),
    "svm-criterion-1": _svm("incremental SVM, until the right samples lack a class", "criterion-1"),
    "svm-criterion-2": _svm("incremental SVM, until the right samples have one class", "criterion-2"),
    "svm-criterion-3": _svm("incremental SVM, until all samples are used", "criterion-3"),
}
GROUPS = {
    "feng": [name for name, method in METHODS.items() if method.module != "svm" and name != "bundle"],
    "abdelwahab": [name for name, method in METHODS.items() if method.module == "svm"],
}
