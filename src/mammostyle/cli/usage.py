"""The text of `--help`."""

from textwrap import dedent

VERBS = {
    "train": """\
        Train a model, then score its best checkpoint on the test people.

          mammostyle train experiment=demo                  phantoms, with no download
          mammostyle train task=vdm_to_cbis data_dir=/data  public datasets, as downloaded
          mammostyle train source.root=A target.root=B      your own two folders
          mammostyle train source.root=A target.root=B model=residual    the model we recommend
          mammostyle train source.root=A target.root=B experiment=quick  it, in minutes on a CPU
          mammostyle train source.root=A target.root=B model=physical    with no training
          mammostyle train --multirun task=vdm_to_cbis seed=0,1,2 trainer=a100
          mammostyle train task=vdm_to_cbis sweep=cyclegan  an Optuna search
          mammostyle train model=progan target.root=B       synthesise whole images

        A run that stops prints the command that carries on.
        `--from RUN/config.yaml` takes every setting from an earlier run.

        Groups: experiment, task, domain@source, data, model, metrics, trainer, logger
        Keys:   output_dir, cache_dir, seed, split_seed, encoders, trainer.max_steps, ...""",
    "evaluate": """\
        Score a checkpoint on the test people of its run, or any tool's output.

          mammostyle evaluate checkpoint=RUN
          mammostyle evaluate checkpoint=C encoders=[resnet50,texture] output_dir=scores
          mammostyle evaluate checkpoint=C direction=backward split=validation
          mammostyle evaluate checkpoint=C data_dir=/moved/data report.shareable=true
          mammostyle evaluate source.root=A translated.root=T target.root=B metrics=basic
          mammostyle evaluate translated.root=T target.root=B trained_on.root=R  unpaired sets""",
    "report": """\
        Draw a run's page again, from its saved results.

          mammostyle report RUN
          mammostyle report RUN report.shareable=true  with no image or identifier""",
    "inspect": """\
        List what will be used or skipped, draw the masks, and warn of a mixed site.

          mammostyle inspect source.root=A
          mammostyle inspect domain@source=cbis data_dir=/data data=paper
          mammostyle inspect source.root=A source.where.view=CC output_dir=check""",
    "profile": """\
        Describe a site's tone, detail and grain in a small file that holds no image.

          mammostyle profile source.root=B output_dir=P
          mammostyle profile source.root=B source.spacing_mm=0.07 source.where.view=CC
          mammostyle translate checkpoint=P/profile.json source.root=A  with no training""",
    "sites": """\
        Measure how far apart an archive's groups are, and whether translating is worth it.

          mammostyle sites source.root=A by=scanner
          mammostyle sites source.root=A by=folder    a subfolder for each site
          mammostyle sites source.root=A by=hospital  or any other column of labels.csv""",
    "translate": """\
        Write a translated copy of a dataset, with its labels, masks and boxes.

          mammostyle translate checkpoint=C source.root=A output_dir=T  again, to carry on
          mammostyle translate checkpoint=C domain@source=cbis direction=backward
          mammostyle translate checkpoint=C source.root=A format=dicom pseudonyms=true
          mammostyle translate checkpoint=C source.root=A variants=3 strength=0.5
          mammostyle translate checkpoint=C source.root=A trainer.devices=4""",
    "sample": """\
        Draw whole mammograms from a progressive GAN, and write them as a dataset.
        Copies of training images are withheld; target.root=DIR says where those are now.

          mammostyle sample checkpoint=RUN output_dir=S
          mammostyle sample checkpoint=C count=500 view=MLO seed=1
          mammostyle sample checkpoint=C view=CC size=0.4  the breast covers 40% of the frame""",
    "downstream": """\
        Test which remedy helps a classifier on the real target: translation, or a rival.

          mammostyle downstream checkpoint=RUN
          mammostyle downstream checkpoint=[RUN1,RUN2] direction=backward
          mammostyle downstream checkpoint=C downstream.method=finetune downstream.steps=3000
          mammostyle downstream checkpoint=C downstream.task=label \\
              downstream.positive=[malignant] downstream.negative=[benign]""",
    "study": """\
        Ask readers, in a browser, to tell real images from synthetic or translated ones.

          mammostyle study real.root=A synthetic.root=S output_dir=STUDY  make and serve it
          mammostyle study output_dir=STUDY host=0.0.0.0  carry on, and admit tablets
          mammostyle study output_dir=STUDY action=analyse  accuracy, and CSV tables

        Keys: rounds, max_images, survey_file, images.height, images.width, port, ...""",
    "compare": """\
        Rank the models of many runs and recommend one; also the paper's tables II to V.

          mammostyle compare runs=outputs/sweep
          mammostyle compare runs=outputs/sweep output_dir=tables""",
    "export": """\
        Write a run's patches for another tool, or its translator alone for publishing.

          mammostyle export checkpoint=C what=patches output_dir=patches
          mammostyle export checkpoint=C what=translator output_dir=release
          mammostyle export checkpoint=C what=images output_dir=R  as a progressive GAN saw them""",
    "doctor": """\
        Check a machine before a long job, and say how long the job will take.
        It takes the arguments of `train`, and its launcher.

          mammostyle doctor task=vdm_to_cbis data_dir=/data trainer=a100
          mammostyle doctor source.root=A target.root=B model=residual
          mammostyle doctor experiment=demo trainer=ddp  the machine alone, with phantoms""",
    "weights": """\
        Fetch pretrained weights ahead, for a cluster without internet.
        Those of model=residual and of `downstream` are always among them.

          mammostyle weights
          mammostyle weights metrics=full downstream.classifier=resnet50
          mammostyle weights metrics=basic encoders=[resnet18,dinov2_small]""",
}

_FLAGS = """\
Flags:
  --cfg job          print every key with its value, and stop
  --config-dir DIR   also look for config groups in DIR"""


def overview() -> str:
    """The list of verbs, with a line on each."""
    lines = [f"  {verb:<11}{dedent(text).splitlines()[0]}" for verb, text in VERBS.items()]
    return "\n".join(
        ["usage: mammostyle VERB [key=value ...]", "", *lines, "", "Each verb has a --help."]
    )


def usage(verb: str) -> str:
    """The help of one verb."""
    return f"usage: mammostyle {verb} [key=value ...]\n\n{dedent(VERBS[verb])}\n\n{_FLAGS}"
