from setuptools import find_packages, setup

# The Spark provider installs pyspark-client into pyspark's own folder, so their versions must be equal.
SPARK = "4.3.0"

setup(
    packages=[*find_packages("lib"), "searchsignals.conf", "searchsignals.jobs"],
    package_dir={"": "lib", "searchsignals.conf": "conf", "searchsignals.jobs": "jobs"},
    package_data={"": ["*.toml", "*.conf", "py.typed"]},
    install_requires=[
        "filelock>=3.15",
        "matplotlib>=3.9",
        "mlflow>=3.19,<4",
        "msgspec>=0.19",
        "numba>=0.61",
        "numpy>=2",
        "pandas>=2.2,<3",
        "pyarrow>=20",
        "pydantic>=2.11,<3",
        f"pyspark=={SPARK}",
        "python-dateutil>=2.9",
        "rich>=13",
        "scikit-learn>=1.6",
        "scipy>=1.13",
        "typer>=0.16",
        "typing-extensions>=4.12",
        "tzdata",
        "xgboost-cpu>=3.2,<4; sys_platform != 'darwin'",
        "xgboost>=3.2,<4; sys_platform == 'darwin'",
    ],
    extras_require={
        "airflow": [
            "apache-airflow>=3.3,<4",
            "apache-airflow-providers-apache-spark>=6.3,<7",
            f"pyspark-client=={SPARK}",
        ],
        "notebooks": ["ipykernel", "ipywidgets", "nbclient"],
        "dev": [
            "build",
            "duckdb",
            "hypothesis",
            "import-linter",
            "lightgbm",
            "mypy",
            "psutil",
            "pytest",
            "ruff",
            "setuptools>=77",
        ],
    },
)
