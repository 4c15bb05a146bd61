from protpair.cli import (
    demo,
    download,
    evaluate,
    predict,
    prepare,
    screen,
    serve,
    study,
    train,
    tune,
)
from protpair.cli.runner import new_app, run

app = new_app(help="Predict protein interactions from sequence.", no_args_is_help=True)
app.command()(demo.demo)
app.add_typer(download.app, name="download")
app.add_typer(prepare.app, name="prepare")
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(predict.predict)
app.command()(screen.screen)
app.command()(tune.tune)
app.command()(study.study)
app.command()(serve.serve)


def main() -> None:
    run(app)
