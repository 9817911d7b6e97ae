"""The kinds of problem. Each has one folder, with one module for each concern:

    task.py      what is stored with a model: its classes or its label's scale, and what its outputs mean
    planner.py   the defaults, and fitting that stored state to the data
    head.py      the TensorFlow side: the end of the network, the loss and the outputs
    scoring.py   the metrics, and how two models are compared
    report.py    what the report and TensorBoard show
    adoption.py  how to read a model that was made elsewhere, if that is possible

`base/` defines these, and `registry.py` lists the tasks. A new task also needs its line in `spec/tasks.py`.
"""
