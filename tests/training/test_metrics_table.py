from mammostyle.training.metrics_table import MetricsTable


def test_a_resumed_table_keeps_whole_rows_up_to_its_step(tmp_path):
    file = tmp_path / "metrics.csv"
    file.write_text("loss,step,test/ssim\r\n0.5,10,\r\n,10,0.9\r\n0.4,20,\r\n0.3,3")
    MetricsTable(file, first_step=10).log_metrics({"loss": 0.25}, step=20)
    assert file.read_text() == "loss,step\n0.5,10\n0.25,20\n"


def test_a_new_column_replaces_the_file_and_never_rewrites_it(tmp_path):
    table = MetricsTable(tmp_path / "metrics.csv", first_step=0)
    table.log_metrics({"loss": 0.5}, step=1)
    with table.file.open() as former:
        table.log_metrics({"ssim": 0.9}, step=2)
        assert former.read() == "loss,step\n0.5,1\n"
    assert table.file.read_text() == "loss,ssim,step\n0.5,,1\n,0.9,2\n"
