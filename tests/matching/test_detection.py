import copy
import json

import numpy as np
import polars as pl
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import evalreport
from benchmarks.matching import Setting, as_coco, simulate
from evalreport.common.errors import RefusedError
from evalreport.kinds.detection.synthetic import HEIGHT, WIDTH, detect, scenes
from tests.matching.test_spans import values

METRICS = ["map", "map_50", "map_75", "map_small", "map_medium", "map_large", "mar@1", "mar@10", "mar@100"]
METRICS += ["mar_small", "mar_medium", "mar_large"]
CORNERS = {"xyxy": ["x1", "y1", "x2", "y2"]}


def run(dataset, model, data=None, **top):
    config = {"datasets": {"d": dataset}, "models": {"m": model}, "metrics": METRICS, "uncertainty": False}
    results = evalreport.evaluate(config | {"report": {"sections": []}} | top, None if data is None else {"d": data})
    assert not results.failures
    return results


def saved(path, document):
    path.write_text(json.dumps(document))
    return {"path": str(path)}


def run_coco(folder, truth, detections, dataset=(), model=(), **top):
    files = saved(folder / "truth.json", truth), saved(folder / "found.json", detections)
    return run(files[0] | dict(dataset), files[1] | dict(model), **top)


def pycocotools(truth, detections):
    annotations = COCO()
    annotations.dataset = copy.deepcopy(truth) | {"info": {}}
    annotations.createIndex()
    evaluation = COCOeval(annotations, annotations.loadRes(copy.deepcopy(detections)), "bbox")
    for step in (evaluation.evaluate, evaluation.accumulate, evaluation.summarize):
        step()
    return dict(zip(METRICS, [None if value < 0 else value for value in evaluation.stats], strict=True)), evaluation


def cluttered(seed):
    """Boxes on a coarse grid tie in IoU and in score, overlap many others, and lie on the limits of the sizes."""
    random, images = np.random.default_rng(seed), [9, 3, 27, 14, 5, 100]

    def boxes(count):
        return [
            {
                "image_id": int(random.choice(images, p=[0.6, 0.1, 0.1, 0.1, 0.1, 0])),
                "category_id": int(random.choice([1, 4, 7], p=[0.7, 0.2, 0.1])),
                "bbox": [*(8 * random.integers(4, size=2)).tolist(), *random.choice([24, 32, 40, 96, 104], 2).tolist()],
            }
            for _ in range(count)
        ]

    true = [
        box | {"id": at + 1, "area": np.prod(box["bbox"][2:]) * random.choice([1.0, 0.6]), "iscrowd": int(at % 11 == 0)}
        for at, box in enumerate(boxes(60))
    ]
    categories = [{"id": number, "name": f"c{number}"} for number in (1, 4, 7, 8)]
    found = [box | {"score": random.integers(20) / 20} for box in boxes(300)]
    return {"images": [{"id": image} for image in images], "categories": categories, "annotations": true}, found


@pytest.fixture(scope="module")
def street():
    """COCO annotations without crowds, results, and what pycocotools makes of them."""
    truth = scenes(random := np.random.default_rng(0), 30, 4, objects=3)
    truth = truth.only(~truth.crowd)
    annotations, detections = as_coco(truth, detect(random, truth, 2, false=2))
    return annotations, detections, pytest.approx(pycocotools(annotations, detections)[0], abs=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_random_boxes_score_as_in_pycocotools(tmp_path, seed):
    truth, detections = cluttered(seed)
    expected, evaluation = pycocotools(truth, detections)
    results = run_coco(tmp_path, truth, detections)
    assert values(results) == pytest.approx(expected, abs=1e-12)
    assert values(results, "c4")["map"] == pytest.approx(evaluation.eval["precision"][:, :, 1, 0, 2].mean())


def test_a_slice_scores_as_its_images_alone(tmp_path, street):
    truth, detections, _ = street
    truth = truth | {"images": [image | {"light": "dusk" if image["id"] % 2 else "day"} for image in truth["images"]]}
    rows = run_coco(tmp_path, truth, detections, {"slices": ["light"]}).metrics.filter(slice="light=dusk", metric="map")
    dusk = truth | {"images": truth["images"][::2]}
    expected, _ = pycocotools(dusk, [one for one in detections if one["image_id"] % 2])
    assert rows["value"][0] == pytest.approx(expected["map"])


def test_the_faults_of_pycocotools_are_left_out(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10]}
    truth = {"images": [{"id": 1}], "categories": [{"id": 1, "name": "cup"}], "annotations": [box | {"id": 0}]}
    found = values(run_coco(tmp_path, truth, [box | {"score": 0.5}]))
    assert (found["map"], found["map_large"]) == (1, None)
    assert values(run_coco(tmp_path, truth, [], uncertainty={}, report={}))["map"] == 0


def as_table(boxes):
    x, y, width, height = (pl.col("bbox").list.get(at) for at in range(4))
    names = pl.format("class{}", "category_id")
    return pl.DataFrame(boxes).with_columns(label=names, x1=x, y1=y, x2=x + width, y2=y + height).drop("bbox")


def test_tables_with_a_row_for_each_box(tmp_path, street):
    truth, detections, expected = street
    every = pl.DataFrame({"image_id": [image["id"] for image in truth["images"]]})
    every.join(as_table(truth["annotations"]), "image_id", "left").reverse().write_csv(tmp_path / "truth.csv")
    as_table(detections).write_csv(tmp_path / "found.csv", separator=";", decimal_comma=True)
    dataset = {"path": str(tmp_path / "truth.csv"), "id": "image_id", "target": "label", "box": CORNERS}
    model = {"path": str(tmp_path / "found.csv"), "score": "score"}
    assert values(run(dataset, model)) == expected
    own = {"prediction": "category_id", "box": CORNERS}
    assert values(run(saved(tmp_path / "truth.json", truth), model | own)) == expected
    assert values(run(dataset | {"target": "category_id"}, saved(tmp_path / "found.json", detections))) == expected
    with pytest.raises(RefusedError, match="Name the numbers"):
        run(dataset, saved(tmp_path / "few.json", detections[:2]))
    by_class = run(dataset, model | {"by": "category_id"})
    assert by_class.tasks[0].models[1].name == "m[category_id=2]"
    with pytest.raises(RefusedError, match=r"line \d+: 'area' differs between the boxes of one image"):
        run(dataset | {"slices": ["area"]}, model)


def test_a_table_with_lists_for_each_image(tmp_path, street):
    truth, detections, expected = street

    def lists(boxes, image):
        return {key: [box[key] for box in boxes if box["image_id"] == image["id"]] for key in boxes[0]}

    rows = [{"true": lists(truth["annotations"], one), "said": lists(detections, one)} for one in truth["images"]]
    (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, rows)))
    dataset = {"path": str(tmp_path / "d.jsonl"), "target": "true.category_id", "box": {"xywh": "true.bbox"}}
    model = {"prediction": "said.category_id", "score": "said.score", "box": {"xywh": "said.bbox"}}
    assert values(run(dataset, model)) == expected


def as_yolo(folder, boxes):
    folder.mkdir(parents=True)
    for box in boxes:
        x, y, width, height = np.divide(box["bbox"], [WIDTH, HEIGHT] * 2)
        numbers = [box["category_id"] - 1, x + width / 2, y + height / 2, width, height, box.get("score", "")]
        with (folder / f"{box['image_id']:06}.txt").open("a") as file:
            print(*numbers, file=file)
    return {"path": str(folder)}


def test_yolo_folders(tmp_path, street):
    truth, detections, expected = street
    dataset = as_yolo(tmp_path / "labels/val", truth["annotations"]) | {"task": "detection"}
    model = as_yolo(tmp_path / "found", detections)
    assert values(run(saved(tmp_path / "truth.json", truth), model)) == expected
    with pytest.raises(RefusedError, match="An image without objects needs an empty file"):
        run(dataset, model)
    for image in truth["images"]:
        (tmp_path / "labels/val" / image["file_name"]).with_suffix(".txt").touch()
    assert values(run(dataset, model))["map"] == pytest.approx(expected.expected["map"])
    assert values(run(dataset, model))["map_small"] is None
    (tmp_path / "images/val").mkdir(parents=True)
    for image in truth["images"]:
        Image.new("L", (WIDTH, HEIGHT)).save(tmp_path / "images/val" / image["file_name"])
    results = run(dataset | {"classes": list("abcd"), "image": {"column": "file_name"}}, model, report={})
    assert values(results) == expected
    assert results.tasks[0].classes == tuple("abcd")
    worst = next(one.data for one in results.sections if one.name == "worst_images")["models"]["m"][0]
    assert worst["image"].startswith("data:image/") and worst["unfound"] + worst["detections"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 .5 .5 .1 .1", "save_conf"),
        ("0 .1 .1 .2 .1 .2 .2 .9", "masks or keypoints"),
        ("0 50 50 9 9 .9", "from 0 to 1"),
    ],
)
def test_yolo_lines_that_are_no_detections(tmp_path, street, line, message):
    (tmp_path / "found").mkdir()
    (tmp_path / "found/000001.txt").write_text(f"0 .5 .5 .1 .1 .9\n\n{line}\n")
    with pytest.raises(RefusedError, match=f"line 3.*{message}"):
        run(saved(tmp_path / "truth.json", street[0]), {"path": str(tmp_path / "found")})


def corners(box):
    x, y, width, height = box["bbox"]
    return {"bbox": [x, y, x + width, y + height]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda box: {"image_id": box["image_id"] - 1}, "the image '0'"),
        (lambda box: {"category_id": box["category_id"] - 1}, "the class id '0'"),
        (lambda box: {"category_id": box["category_id"] % 4 + 1}, "numbered differently"),
        (corners, "seem to be xyxy"),
        (lambda box: {"bbox": [number / 2 for number in box["bbox"]]}, "resized images"),
        (
            lambda box: {"bbox": [*np.add(box["bbox"][:2], np.divide(box["bbox"][2:], 2)), *box["bbox"][2:]]},
            "be cxcywh",
        ),
        (lambda box: {"bbox": [number / WIDTH for number in box["bbox"]]}, "normalised"),
        (lambda box: {"bbox": None, "segmentation": {"size": [1, 1], "counts": "01"}}, "holds masks"),
        (lambda box: {"bbox": None, "keypoints": [1, 2, 1]}, "holds keypoints"),
        (lambda box: {"score": float("nan")}, "detection 1: this box has no score"),
        (lambda box: {"bbox": box["bbox"][:3]}, "detection 1: this box does not have four numbers"),
    ],
)
def test_results_that_do_not_fit_are_refused_with_the_cause(tmp_path, street, change, message):
    with pytest.raises(RefusedError, match=message):
        run_coco(tmp_path, street[0], [box | change(box) for box in street[1]])


def test_the_keys_that_the_refusals_name_settle_them(tmp_path, street):
    truth, detections, expected = street
    odd = [box | corners(box) | {"category_id": box["category_id"] - 1} for box in detections]
    keys = {"box": "xyxy", "class_names": [category["name"] for category in truth["categories"]]}
    assert values(run_coco(tmp_path, truth, odd, model=keys)) == expected
    truth = truth | {"annotations": [box | corners(box) for box in truth["annotations"]]}
    with pytest.raises(RefusedError, match="reach beyond their image"):
        run_coco(tmp_path, truth, odd, model=keys)
    assert values(run_coco(tmp_path, truth, odd, {"box": "xyxy"}, keys)) == expected


def test_yolo_files_go_by_the_pictures_names_and_end_with_the_score(tmp_path, street):
    truth, detections, expected = street
    ids = [image["id"] for image in truth["images"]]
    number = dict(zip(ids, ids[::-1], strict=True))
    images = [image | {"file_name": f"{number[image['id']]:06}.jpg"} for image in truth["images"]]
    dataset = saved(tmp_path / "truth.json", truth | {"images": images})
    by_file = [box | {"image_id": number[box["image_id"]]} for box in detections]
    for found in (detections, by_file):
        assert values(run(dataset, saved(tmp_path / "found.json", found))) == expected
    model = as_yolo(tmp_path / "found", by_file)
    assert values(run(dataset, model)) == expected
    for file in (tmp_path / "found").iterdir():
        file.write_text("0 .95 .5 .5 .2 .2")
    with pytest.raises(RefusedError, match="score before its box"):
        run(dataset, model)


def test_tables_as_people_write_them(tmp_path):
    def table(name, label, folder="", end=""):
        rows = "".join(f"{folder}{at}.jpg,{label},{at},0,50,50,0.9\n" for at in range(10))
        (tmp_path / name).write_text(f"image,label,x1,y1,x2,y2,s\n{rows}{end}")
        return {"path": str(tmp_path / name)}

    dataset = table("truth.csv", "cup", end="a.jpg,NA,NA,NA,NA,NA,NA\nb.jpg,No finding,,,,,\n")
    dataset |= {"id": "image", "target": "label", "box": CORNERS}
    results = run(dataset, table("found.csv", "cup", "/data/val/") | {"score": "s"})
    assert (values(results)["map"], results.tasks[0].rows) == (1, 12)
    for label, message in (("mug", "'mug' for 'cup'"), ("Cup", "letter case")):
        with pytest.raises(RefusedError, match=message):
            run(
                dataset | {"classes": ["cup"]} if label == "Cup" else dataset,
                table("found.csv", label) | {"score": "s"},
            )


def test_cut_off_objects_may_reach_beyond_their_image(tmp_path, street):
    truth, detections, expected = street
    images = [image | {"width": WIDTH // 2} for image in truth["images"]]
    assert values(run_coco(tmp_path, truth | {"images": images}, detections)) == expected


def test_other_tools_names_for_map(tmp_path, street):
    names, gates = ["map@50", "mAP@0.75", "mAP50-95"], [{"metric": "map@0.75", "min": 0}]
    results, expected = run_coco(tmp_path, *street[:2], metrics=names, gates=gates), street[2].expected
    wanted = {"map@50": expected["map_50"], "map_75": expected["map_75"], "map": expected["map"]}
    assert values(results) == pytest.approx(wanted)
    assert results.gates["metric"].to_list() == ["map_75"]


def test_each_mistake_has_one_cause(tmp_path):
    def box(category, x, score=None):
        return {"image_id": 1, "category_id": category, "bbox": [x, 0, 10, 10], "score": score}

    true = [box(1, 20 * place) for place in range(8)]
    wrong = [box(1, 1, 0.8), box(2, 100, 0.8), box(1, 126, 0.8), box(1, 500, 0.8), box(1, 600, 0.1)]
    found = [box(1, 20 * place, 0.9 - place / 10) for place in range(5)] + wrong
    truth = {"images": [{"id": 1}], "categories": [{"id": 1}, {"id": 2}], "annotations": true}
    sections = {one.name: one.data for one in run_coco(tmp_path, truth, found, report={}).sections}
    assert sections["box_curves"]["models"]["m"]["classes"]["all"]["best"]["score"] == pytest.approx(0.5)
    assert sections["box_mistakes"]["models"]["m"]["all"] == [8, 5, 1, 1, 1, 1, 1]


def test_the_interval_of_map_reaches_the_value_that_few_images_overstate():
    found = simulate("detection", Setting(40, 20, "weak"), ["map"], trials=12, size=4000)
    assert found["Bias"] > 0.02
    assert found["map"] >= 0.9
    assert found["Called different"] <= 0.1
