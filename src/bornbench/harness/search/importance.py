"""How much each key matters, by Optuna's PED-ANOVA (Watanabe, Bansal and Hutter, 2023)."""

import warnings
from collections.abc import Sequence

import optuna

from bornbench.harness.search.journal import Trial
from bornbench.harness.search.space import Space
from bornbench.reports.search import Study


def importances(study: Study, trials: Sequence[Trial], space: Space) -> dict[str, dict[str, float]]:
    """By objective and key, the weightiest first: how far the best quarter of the trials differs
    from all of them. A trial that was pruned or failed counts as worse than any other."""
    from optuna import importance  # it imports scikit-learn

    found = {}
    for index, name in enumerate(study.objectives):
        ranked = sorted(study.ranked, key=lambda row: study.losses(row)[index])
        ranks = {row.number: rank for rank, row in enumerate(ranked)}
        by_rank = optuna.create_study(sampler=optuna.samplers.RandomSampler())
        by_rank.add_trials(
            optuna.create_trial(
                params=trial.params,
                distributions=space.distributions,
                value=ranks.get(trial.number, len(ranks) + trial.number),
            )
            for trial in trials
            if trial.params
        )
        share = min(0.25, len(ranked) / len(trials))
        with warnings.catch_warnings(action="ignore"):
            method = importance.PedAnovaImportanceEvaluator(target_quantile=share)
            found[name] = importance.get_param_importances(by_rank, evaluator=method)
    return found
