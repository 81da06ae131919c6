"""Column names and labels. Each pool takes every second entry, so the pools are disjoint."""

POOLS = ["development", "held_out"]

NAMES = {
    "outcome": "died, readmitted, aki, relapse, mace, sepsis, verstorben, rezidiv, deces, recidive,"
    " evento, fallecido, target, endpoint, overleden, obito, event flag, had event",
    "risk": "risk, pred prob, p hat, model score, risiko, probabilite, riesgo, predicted, kans,"
    " risk estimate, proba, prob event",
    "patient": "patient id, subject id, mrn, person id, pat nr, patienten id, id paciente,"
    " num patient, participant, usubjid, pid, record id",
    "row": "sample index, row key, obs no, case ref, idx, fall nr, folio, dossier, instance, unit",
    "encounter": "stay id, encounter id, hadm id, csn, fallnummer, id sejour, episodio,"
    " admission id, visit id, spell id",
    "model": "model, algorithm, learner, estimator, wflow id, classifier, modell, modele, modelo,"
    " verfahren, variant, approach, engine, candidate",
    "seed": "seed, repeat, run, iteration, rep, random state, wiederholung, semilla, replicate,"
    " tirage, trial, restart",
    "horizon": "eval time, horizon, landmark, timepoint, horizont, echeance, plazo, pred window,"
    " tau, t star",
    "partition": "split, set, partition, subset, dataset, sample, stichprobe, echantillon,"
    " conjunto, role, phase, usage",
    "training_flag": "is train, in training, train flag, used for training",
    "follow_up": "fu days, followup time, time to event, days to outcome, surv time, futime,"
    " days observed, observation days, nachbeobachtung tage, beobachtungszeit, duree suivi,"
    " temps de suivi, dias seguimiento, tiempo seguimiento, person days, days at risk, tt event,"
    " days to last contact, os days, efs days",
    "window": "time at risk, observation window, days enrolled, potential followup, days in db,"
    " coverage days, beobachtungsfenster, ventana dias",
    "origin": "index date, baseline date, diagnosis date, enrolment date, randomisation date,"
    " start date, einschlussdatum, date inclusion, fecha inicio, cohort entry date",
    "exit": "last contact date, last seen, end date, exit date, date last followup, censor date,"
    " letzter kontakt, date dernieres nouvelles, fecha ultimo contacto, last known date",
    "survival": "surv prob, survival probability, s hat, event free prob, p survival, surv 1y,"
    " ueberleben, survie, supervivencia, prob alive",
    "hazard": "lp, linear predictor, risk score, prognostic index, xb, cox score, pred, score",
    "entry": "entry, entry time, delayed entry, left trunc, t entry, time in, eintritt, entree",
    "count": "count, freq, n, patients, anzahl, effectif, frecuencia, num cases, cnt, aantal,"
    " n obs, tally",
    "events": "events, deaths, observed, n events, ereignisse, casos",
    "group": "decile, risk group, band, stratum, gruppe, classe",
    "score_time": "scored at, prediction time, charttime, timestamp, zeitpunkt, horodatage,"
    " fecha hora, recorded dttm",
    "age": "age, age years, alter, edad, age at admission, leeftijd",
    "sex": "sex, gender, geschlecht, sexe",
    "lab": "creatinine, lactate, crp, bilirubin, troponin t, ft4, t3, tsh, kreatinin, glucosa,"
    " prothrombin time, aptt, wbc count, platelet count, d dimer, ferritine, bleeding time, egfr",
    "vital": "sbp, heart rate, map, dbp, puls, tension arterielle, weight, gewicht, qt interval,"
    " frecuencia cardiaca",
    "temperature": "t, temp, temperature, temperatur, t max, temperatura",
    "stay": "los, length of stay, icu days, hospital days, verweildauer, duree sejour,"
    " dias estancia, bed days, vent days, ligduur",
    "duration": "symptom duration, diabetes duration, op time, bypass time, door to needle,"
    " ed wait time, years since diagnosis, months on dialysis, op dauer, duree intervention,"
    " tiempo isquemia, smoking years, time to antibiotics, days since last admission,"
    " gestational weeks, anaesthesia minutes",
    "admission_date": "admit date, admission date, aufnahmedatum, date entree, fecha ingreso,"
    " surgery date",
    "discharge_date": "discharge date, disch dt, entlassdatum, date sortie, fecha alta,"
    " date of discharge",
    "birth_date": "dob, birth date, geburtsdatum, date naissance",
    "ward": "ward, department, station, service, hospital, clinic, servicio, care unit",
    "arm": "arm, treatment, trt, allocation, gruppe rand, bras, regimen, study group",
    "visit": "visit number, visit no, admission seq, cycle, besuch nr, numero visite",
    "tally": "n medications, prior admissions, num comorbidities, ed visits, parity, nodes,"
    " anzahl diagnosen, n vaisseaux, med count, charlson",
    "flag": "diabetes, smoker, hypertension, statin, prior mi, raucher, diabete, stress test,"
    " imp given, ventilated, pregnancy test, emergency",
    "fraction": "fio2, ejection fraction, haematocrit, adherence, stenosis, deprivation",
    "device": "scanner model, device, assay version, source, valve model, referral source",
    "year": "year, admission year, jahr, annee",
}

LABELS = {
    "model": [
        "logistic xgboost forest svm", "glm lightgbm mlp knn", "v1 v2 v3 v4", "A B C D",
        "old new refit tuned", "base full lasso ridge", "1 2 3 4", "m1 m2 m3 m4",
    ],
    "partition": [
        "train test", "training testing", "Train Validation", "TRAIN TEST", "derivation validation",
        "development validation", "train holdout", "fit eval", "entrenamiento prueba",
        "apprentissage test", "Training Test", "train val",
    ],
    "total": ["Total", "All", "Gesamt", "TOTAL", "Overall", "Summe", "Ensemble", "Grand Total"],
    "interval": [
        "tstart tstop", "start stop", "t0 t1", "time1 time2", "begin end", "from to", "von bis",
        "debut fin",
    ],
    "ward": ["ICU CCU Surgery Medicine", "4A 4B 5A 5B 6C", "Nord Sued West", "1 2 3 4 5 6"],
    "arm": ["placebo active", "control intervention", "0 1", "A B C", "test reference", "1 2"],
    "device": ["Siemens GE Philips", "v1 v2", "GP ED self", "old new"],
    "sex": ["F M", "female male", "1 2", "w m"],
}  # fmt: skip

STYLES = [
    "_".join,
    "_".join,
    ".".join,
    lambda words: "_".join(words).upper(),
    lambda words: words[0] + "".join(word.title() for word in words[1:]),
    lambda words: "".join(word.title() for word in words),
    lambda words: " ".join(words).capitalize(),
]


def list_names(role, pool):
    """Return the names that `pool` has for a column with `role`."""
    return NAMES[role].split(", ")[POOLS.index(pool) :: 2]


class Vocabulary:
    """Draws the names of one file from `pool`, in one style and without replacement."""

    def __init__(self, pool, rng):
        self.pool, self.rng, self.used_names = pool, rng, set()
        self.style = STYLES[rng.integers(len(STYLES))]

    def draw_name(self, role):
        """Return an unused column name for `role`."""
        names = [name for name in list_names(role, self.pool) if name not in self.used_names]
        name = str(self.rng.choice(names))
        self.used_names.add(name)
        return self.style(name.split())

    def draw_labels(self, role):
        """Return the levels of a column with `role`."""
        return str(self.rng.choice(LABELS[role][POOLS.index(self.pool) :: 2])).split()
