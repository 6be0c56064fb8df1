import numpy as np
import pytest
import scipy.linalg
import scipy.stats

pytest.importorskip("opensmile", reason="needs the papers extra: run `make papers`")

import torch
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.svm import LinearSVC

from edge_intox.lab.papers import bone, descriptors, mixtures, wang, wang_network
from edge_intox.lab.papers.bone_features import within_speakers
from edge_intox.lab.papers.normalization import by_speaker, standardize
from edge_intox.lab.papers.study import Study, Utterance
from edge_intox.lab.papers.svm import Setting, fit_svms

MEANS = np.array([[-20.0, 0, 0], [20, 0, 0], [0, 20, 0], [0, 0, 20]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def mixture(rng):
    """Four components of deviation 2, far enough apart that no frame is in doubt."""
    frames = MEANS.repeat(5000, axis=0) + rng.normal(0, 2, (20_000, 3))
    return GaussianMixture(4, covariance_type="diag", means_init=MEANS).fit(frames)


def said(shift, rng, frames=50):
    return (MEANS + shift).repeat(frames, axis=0) + rng.normal(0, 2, (4 * frames, 3))


def test_the_background_model_finds_known_components(rng):
    found = mixtures.background_model([said(0, rng) for _ in range(20)], 4, seed=0)
    assert sorted(found.means_.round().tolist()) == sorted(MEANS.tolist())


@pytest.mark.parametrize(("frames", "share"), [(16, 1 / 2), (144, 9 / 10)])
def test_map_adaptation_moves_a_mean_by_its_share_of_the_evidence(mixture, rng, frames, share):
    shift = rng.normal(size=MEANS.shape)
    heard = mixtures.statistics(mixture, [(MEANS + shift).repeat(frames, axis=0)])
    np.testing.assert_allclose(mixtures.adapted_shifts(heard)[0], share * shift / 2, atol=0.04)


def test_eigenchannels_are_recovered_and_the_speakers_are_not(mixture, rng):
    loadings, truth = rng.normal(0, 0.5, (4, 3, 2)), rng.normal(size=(600, 2))
    speakers, voices = np.arange(600) // 60, rng.normal(0, 1.2, (10, 4, 3))
    shifts = voices[speakers] + (loadings @ truth.T).transpose(2, 0, 1)
    heard = mixtures.statistics(mixture, [said(shift, rng) for shift in shifts])
    heard = within_speakers(heard, speakers)
    found = mixtures.factor_loadings(heard, 2, seed=0)
    # Factors are known only up to a rotation, which leaves their covariance as it is.
    ours, theirs = found.reshape(12, 2) * 2, loadings.reshape(12, 2)
    np.testing.assert_allclose(ours @ ours.T, theirs @ np.cov(truth.T) @ theirs.T, atol=0.06)
    estimated = mixtures.factors(heard, found)
    rotation, _ = scipy.linalg.orthogonal_procrustes(estimated, truth)
    assert np.mean((estimated @ rotation - truth) ** 2) < 0.1


def test_clustered_ivectors_find_real_speakers(people):
    cuts = [person[0].reshape(15, -1) for person in people]
    frames = [descriptors.mfccs(descriptors.log_mel(cut)) for person in cuts for cut in person]
    known, test = np.split(np.arange(len(frames)), [14 * 15])
    found = wang.clusters(wang.ivectors(frames, known, test, seed=0), 5, seed=0)
    # Chance is 0. From so few people, the seed alone moves it between 0.69 and 0.97.
    assert adjusted_rand_score(test // 15, found) > 0.6


def test_a_wide_svm_is_the_one_that_liblinear_finds_on_the_features_themselves(rng):
    labels = np.arange(60) % 3 == 0
    features = rng.normal(size=(60, 500)) + labels[:, None] * 0.2
    features -= features.mean(axis=0)
    features /= np.sqrt((features**2).sum(axis=1).mean())
    theirs = LinearSVC(C=1, class_weight="balanced", tol=1e-8).fit(features, labels)
    (ours,) = fit_svms(features * 7 + 3, labels, [Setting(1, 1)])
    new = rng.normal(0, 0.05, (20, 500))
    np.testing.assert_allclose(ours(new * 7 + 3), theirs.decision_function(new), atol=2e-3)


def test_normalization_is_scipys_z_score_and_passes_over_what_is_missing(rng):
    features, speakers = rng.normal(5, 3, (40, 4)), np.arange(40) // 20
    features[3, 1], sober = np.nan, np.arange(40) % 2 == 0
    expected = scipy.stats.zmap(features, features[:30], nan_policy="omit")
    np.testing.assert_allclose(standardize(features.copy(), np.arange(30)), expected)
    expected = scipy.stats.zmap(features[:20], features[:20:2], nan_policy="omit")
    np.testing.assert_allclose(by_speaker(features, speakers, sober)[:20], np.nan_to_num(expected))


def study_with(speakers, labels):
    utterances = [Utterance(None, "", str(name), "train", unpaired=False) for name in speakers]
    return Study(utterances, labels, cache=None, seed=0)


def test_the_normalizations_rank_as_they_must_where_speakers_differ_by_an_offset(rng):
    speakers = np.arange(3000) // 50
    labels = rng.random(3000) < rng.uniform(0.05, 0.55, 60)[speakers]
    features = rng.normal(0, 3, (60, 10))[speakers] + rng.normal(size=(3000, 10)) + labels[:, None]
    splits = bone.Splits(*np.split(np.arange(3000), [1500, 2500]))
    scores = bone.every_normalization(study_with(speakers, labels[:2500]), features, splits)
    right = {name: np.mean(((s > 0) == labels)[splits.dev]) for name, s in scores.items()}
    assert right["oracle"] > right["iterative"] > right["global"] > right["none"] + 0.1


def test_rebalancing_repeats_each_speakers_rarer_class():
    labels = np.array([0, 0, 0, 0, 1, 1, 0, 0], bool)
    rows = bone.balanced(study_with(list("aaaaaabb"), labels), np.arange(8))
    assert np.bincount(rows).tolist() == [1, 1, 1, 1, 2, 2, 1, 1]


def test_fusion_gives_a_useless_system_little_weight(rng):
    labels = np.arange(2000) % 2 == 0
    good, useless = labels - 0.5 + rng.normal(0, 0.4, 2000), rng.normal(0, 100, 2000)
    fused = bone.weighted_fusion([good, useless], np.arange(1000), labels[:1000])
    assert np.corrcoef(fused[1000:], good[1000:])[0, 1] > 0.95


def test_the_network_has_the_shapes_of_table_i():
    network = wang_network.WangNetwork(normalizes=True)
    maps, shapes = torch.zeros(2, 1, 320, 64), []
    for layer in network.resnet:
        shapes.append(tuple((maps := layer(maps)).shape[1:]))
    stages = [(16, 320, 64), (32, 160, 32), (64, 80, 16), (128, 40, 8)]
    assert shapes[1:] == [(16, 320, 64)] + [shape for shape in stages for _ in range(2)]
    assert [tuple(p.shape) for p in network.classifier.parameters()][::2] == [(64, 128), (2, 64)]
    layers = [m for m in network.resnet.modules() if getattr(m, "kernel_size", 0) == (3, 3)]
    assert len(layers) == 17


@pytest.fixture
def patterns(rng):
    """Tiny pieces, of which the intoxicated ones have stripes."""
    labels, speakers = np.arange(96) % 3 == 0, np.arange(96) // 24
    pieces = [rng.normal(size=(rng.integers(12, 20), 8)) + y * np.tile([1, -1], 4) for y in labels]
    return pieces, labels, speakers


@pytest.mark.parametrize("normalizes", [False, True])
def test_the_network_learns_a_planted_pattern(patterns, tmp_path, normalizes):
    pieces, labels, speakers = patterns
    groups = speakers[:72] if normalizes else None
    network = wang_network.trained(pieces[:72], labels[:72], groups, 12, [0], tmp_path / "run")
    (verdicts,) = wang_network.classify(network, pieces[72:], [speakers[72:]])
    assert np.mean(verdicts == labels[72:]) > 0.9


def test_training_that_was_interrupted_goes_on_to_the_same_network(patterns, tmp_path):
    class Failing(list):
        reads = 0

        def __getitem__(self, index):
            self.reads += 1
            if self.reads > 150:
                raise KeyboardInterrupt
            return super().__getitem__(index)

    pieces, *rest = patterns
    whole = wang_network.trained(pieces, *rest, 2, [0], tmp_path / "whole")
    # Each attempt has time for one epoch of the two, and a little more.
    with pytest.raises(KeyboardInterrupt):
        wang_network.trained(Failing(pieces), *rest, 2, [0], tmp_path / "cut")
    resumed = wang_network.trained(Failing(pieces), *rest, 2, [0], tmp_path / "cut")
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())
