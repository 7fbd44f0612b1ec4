from cluster import Cluster

from roadpulse.models.folder import ModelFolder


def test_signatures_trained_from_the_tracks_topic_are_those_of_the_files(kafka, axa_fleet, tmp_path):
    def run(*arguments):
        done = cluster.command(*arguments)
        assert done.returncode == 0, done.stderr

    def versions(folder):
        return {pointer.name: pointer.current for pointer in ModelFolder(tmp_path / folder).pointers()}

    drivers, broker = [axa_fleet / "drivers" / name for name in "12"], ("--broker", kafka.address)
    with Cluster(kafka, tmp_path) as cluster:
        cluster.start("--no-learn")
        run("replay", *drivers, *broker, "--speed", "max")
        cluster.drain("gps")
        run("signature", "train", *broker, "--models", "topic", "--cache", "cache", "--jobs", 1)
        run("signature", "train", *drivers, "--models", "files", "--cache", "cache", "--jobs", 1)
        assert versions("topic") == versions("files")
        assert len(versions("topic")) == 2
