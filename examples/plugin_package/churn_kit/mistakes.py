from evalreport import Chart, Confusion, Section


class Mistakes(Section):
    """How each model's mistakes divide into misses and false alarms."""

    name = "mistakes"
    title = "Misses and false alarms"

    def needs(self, setting):
        if setting.task.kind != "classification" or setting.task.positive is None:
            return []
        return [(model, Confusion()) for model in setting.task.working_models if not model.unlabelled]

    def collect(self, setting, tallies):
        positive, mistakes = setting.task.positive, {}
        for model, statistic in self.needs(setting):
            table = tallies.of(model, statistic).observed
            mistakes[model.name] = [float(table.missed[positive]), float(table.false_alarms[positive])]
        return mistakes or None

    def draw(self, view, data):
        import altair as alt

        kinds = ["Misses", "False alarms"]
        rows = [view.series(model, kind=kinds, rows=counts) for model, counts in view.detailed(data)]
        bars = alt.Chart(alt.NamedData("rows")).mark_bar()
        spec = bars.encode(
            x=alt.X("kind:N", title=None, axis=alt.Axis(labelAngle=0)),
            y=alt.Y("rows:Q", title="Rows"),
            xOffset="series:N",
            color=alt.Color("colour:N", scale=None),
        )
        return {"bars": Chart(spec, "Mistakes by kind", "A bar for each kind of mistake and model.", {"all": rows})}
