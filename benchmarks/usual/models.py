"""Each model, tuned over the same ranges and budgets as premia's. Each gives a function that forecasts."""

import numpy as np

from benchmarks.usual.data import Rows
from premia_models.networks.network import suggest_network
from premia_models.trees.xgb import suggest_boosting


def error(rows: Rows, forecasts: np.ndarray) -> float:
    return float(np.mean(np.square(rows.y - forecasts, dtype=np.float64)))


def pls(training: Rows, validation: Rows, options):
    """One fit at the largest K holds every smaller one, since the components are nested."""
    from sklearn.cross_decomposition import PLSRegression

    model = PLSRegression(options.max_components).fit(*training)
    steps = model.x_rotations_ * model.y_loadings_ * training.y.std(ddof=1)
    return _best_of_path(steps / training.z.std(axis=0, ddof=1, dtype=np.float64)[:, None], training, validation)


def pcr(training: Rows, validation: Rows, options):
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LinearRegression
    from sklearn.preprocessing import StandardScaler

    scaler, pca = StandardScaler(), PCA(options.max_components, svd_solver="covariance_eigh")
    regression = LinearRegression().fit(pca.fit_transform(scaler.fit_transform(training.z)), training.y)
    return _best_of_path(pca.components_.T * regression.coef_ / scaler.scale_[:, None], training, validation)


def _best_of_path(steps: np.ndarray, training: Rows, validation: Rows):
    return best_slopes(np.column_stack([np.zeros(len(steps)), steps]).cumsum(axis=1), training, validation)


def best_slopes(candidates: np.ndarray, training: Rows, validation: Rows):
    slopes = candidates.astype(np.float32)
    intercepts = training.y.mean() - training.z.mean(axis=0, dtype=np.float64) @ slopes
    forecasts = slopes.T @ validation.z.T
    best = np.argmin([error(validation, row + shift) for row, shift in zip(forecasts, intercepts, strict=True)])
    return lambda z: z @ slopes[:, best] + intercepts[best]


def forest(training: Rows, trees: int, depth: int, features_per_split: int, seed: int):
    from sklearn.ensemble import RandomForestRegressor

    model = RandomForestRegressor(trees, max_depth=depth, max_features=features_per_split, n_jobs=-1, random_state=seed)
    return model.fit(*training).predict


def forest_grid(training: Rows, validation: Rows, options, trees: int, seed: int):
    depths = range(options.depth[0], options.depth[1] + 1)
    grid = (forest(training, trees, depth, drawn, seed) for depth in depths for drawn in options.features_per_split)
    return min(grid, key=lambda predict: error(validation, predict(validation.z)))


def boosted(training: Rows, validation: Rows, settings, trees: int, patience: int | None, seed: int):
    from xgboost import XGBRegressor

    deviation = float(training.y.std())
    model = XGBRegressor(
        tree_method="hist",
        max_bin=64,
        n_estimators=trees,
        early_stopping_rounds=patience,
        max_depth=settings["depth"],
        learning_rate=settings["eta"],
        gamma=settings["gamma"] * deviation**2,
        reg_alpha=settings["alpha"] * deviation * len(training.y) ** 0.5,
        reg_lambda=settings["l2"],
        colsample_bytree=settings["columns_per_tree"],
        min_child_weight=settings["min_child_weight"],
        random_state=seed,
    )
    model.fit(*training, eval_set=[validation], verbose=False)
    return min(model.evals_result()["validation_0"]["rmse"]) ** 2, model.predict


def network(training: Rows, validation: Rows, settings, options, seed: int, xla: bool = False):
    import keras

    keras.utils.set_random_seed(seed)
    # Standardised returns and a zero output layer, as in premia. Without them Keras is slower and less accurate.
    mean, deviation = float(training.y.mean()), float(training.y.std())
    penalty = keras.regularizers.L1(settings["l1"] / deviation**2)
    model = keras.Sequential([keras.Input(training.z.shape[1:])])
    for units in settings["widths"]:
        model.add(keras.layers.Dense(units, activation="relu", kernel_regularizer=penalty))
        # As in premia: the default momentum trails badly at a few dozen steps to the epoch.
        model.add(keras.layers.BatchNormalization(momentum=0.9))
    output_penalty = keras.regularizers.L1(settings["l1"] / deviation)
    model.add(keras.layers.Dense(1, kernel_initializer="zeros", kernel_regularizer=output_penalty))
    model.compile(keras.optimizers.Adam(settings["rate"]), "mse", metrics=["mse"], jit_compile=xla)
    stop = keras.callbacks.EarlyStopping("val_mse", patience=options.patience, mode="min", restore_best_weights=True)
    history = model.fit(
        training.z,
        (training.y - mean) / deviation,
        validation_data=(validation.z, (validation.y - mean) / deviation),
        batch_size=options.batch_size,
        epochs=options.epochs,
        callbacks=[stop],
        verbose=0,
    )
    return (
        min(history.history["val_mse"]) * deviation**2,
        lambda z: mean + deviation * model.predict(z, options.batch_size, verbose=0)[:, 0],
    )


def tuned_boosting(training: Rows, validation: Rows, options, seed: int):
    def attempt(trial):
        return boosted(training, validation, suggest_boosting(trial, options), options.trees, options.patience, seed)

    return _tune(attempt, options.trials, seed)


def tuned_network(training: Rows, validation: Rows, layers: int, options, seed: int):
    def attempt(trial):
        return network(training, validation, suggest_network(trial, layers, options), options, seed + trial.number)

    return _tune(attempt, options.trials, seed)


def _tune(attempt, trials: int, seed: int):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=3, seed=seed))

    def attempts():
        for _ in range(trials):
            trial = study.ask()
            result = attempt(trial)
            study.tell(trial, result[0])
            yield result

    return min(attempts(), key=lambda result: result[0])[1]
