from bench.cases import BY_NAME
from bench.contenders import ROWWISE, prepare


class Cases:
    params = (list(BY_NAME),)
    param_names = ("case",)
    rounds = 1
    repeat = (3, 20, 1.0)

    def setup(self, name: str) -> None:
        self.call = prepare(ROWWISE, BY_NAME[name])

    def time_call(self, name: str) -> None:
        self.call()

    def peakmem_call(self, name: str) -> None:
        """The whole process, inputs included."""
        self.call()
